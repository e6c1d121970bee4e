package agent

import (
	"context"
	"io"
	"net"
	"sync"

	"example.com/kiln/sandbox/wire"
)

// relay joins connections on wire.ProxyAddress to the host's proxy. It decides nothing.
type relay struct {
	tunnel   *wire.Tunnel
	listener net.Listener
	// ctx ends when the relay is stopped.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// maxRelayed keeps the job from spending the agent's descriptors. More connections wait.
const maxRelayed = 128

// startCommandRelay starts a relay with a tunnel of its own, for one command.
// It also joins the connections that the proxy sends back to the sandbox's own servers.
func startCommandRelay(conn *wire.Conn) (*relay, error) {
	tunnel, err := wire.NewTunnel(conn, wire.KindTunnel, false)
	if err != nil {
		return nil, err
	}
	r, err := startRelay(tunnel)
	if err != nil {
		tunnel.Close()
		return nil, err
	}
	r.running.Go(func() { r.serve(r.ctx, tunnel.Listener(), r.joinLoopback) })
	return r, nil
}

func startRelay(tunnel *wire.Tunnel) (*relay, error) {
	ctx, cancel := context.WithCancel(context.Background())
	r := &relay{tunnel: tunnel, ctx: ctx, cancel: cancel}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	var err error
	if r.listener, err = config.Listen(ctx, "tcp4", wire.ProxyAddress); err != nil {
		cancel()
		return nil, startError{err} // Only a process of the job's can hold the port.
	}
	r.running.Go(func() { r.serve(ctx, r.listener, r.join) })
	// A name server of the job's own may have the port, and is then the one to ask.
	if socket, err := config.ListenPacket(ctx, "udp4", resolverAddress); err == nil {
		r.running.Go(func() { serveNames(socket) })
		r.running.Go(func() {
			<-ctx.Done()
			_ = socket.Close()
		})
	}
	return r, nil
}

func (r *relay) serve(ctx context.Context, listener net.Listener, join func(context.Context, net.Conn)) {
	slots := make(chan struct{}, maxRelayed)
	for {
		slots <- struct{}{}
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		r.running.Go(func() {
			defer func() { <-slots }()
			join(ctx, conn)
		})
	}
}

// joinLoopback is the agent's side of wire.DialLoopback.
func (r *relay) joinLoopback(ctx context.Context, remote net.Conn) {
	defer remote.Close()
	local, err := wire.AnswerLoopback(ctx, remote)
	if err != nil {
		return
	}
	defer local.Close()
	defer context.AfterFunc(ctx, func() { _ = local.Close() })()
	r.running.Go(func() {
		_, _ = io.Copy(local, remote)
		_ = local.CloseWrite()
	})
	_, _ = io.Copy(remote, local)
}

func (r *relay) join(ctx context.Context, local net.Conn) {
	defer local.Close()
	defer context.AfterFunc(ctx, func() { _ = local.Close() })()
	remote, err := r.tunnel.Open()
	if err != nil {
		return
	}
	r.running.Go(func() {
		_, _ = io.Copy(remote, local)
		_ = remote.Close()
	})
	if _, err := io.Copy(local, remote); err != nil {
		// The job has hung up. Reading on lets the host's end finish.
		_, _ = io.CopyN(io.Discard, remote, 1<<20)
	}
}

// stop closes the tunnel too.
func (r *relay) stop() {
	r.cancel()
	_ = r.listener.Close()
	r.tunnel.Close()
	r.running.Wait()
}
