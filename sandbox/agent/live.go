package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// liveServer answers the calls of the live tunnel, each in a goroutine of its own.
type liveServer struct {
	*agent
	tunnel *wire.Tunnel
	relay  *relay // Nil without a proxy.
	cancel context.CancelFunc
}

func (a *agent) openLive(frame wire.Frame) error {
	var request wire.OpenLive
	if err := frame.Decode(&request); err != nil {
		return err
	}
	a.closeLive()
	tunnel, err := wire.NewTunnel(a.conn, wire.KindLive, false)
	if err != nil {
		return err
	}
	server := &liveServer{agent: a, tunnel: tunnel}
	if request.Proxy {
		if server.relay, err = startRelay(tunnel); err != nil {
			tunnel.Close()
			return err
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	server.cancel = cancel
	a.live.Store(server)
	go server.serve(ctx)
	return nil
}

// closeLive ends every call. Live processes go on, and keep their output.
func (a *agent) closeLive() {
	server := a.live.Swap(nil)
	if server == nil {
		return
	}
	server.cancel()
	server.tunnel.Close()
	if server.relay != nil {
		server.relay.stop()
	}
}

// serve needs no bound of its own, since the host keeps to wire.MaxCalls.
func (s *liveServer) serve(ctx context.Context) {
	for {
		stream, err := s.tunnel.Listener().Accept()
		if err != nil {
			return
		}
		go func() {
			defer stream.Close()
			s.answerCall(ctx, stream)
		}()
	}
}

// call is one connection of the live tunnel. Errors in writing to it are ignored: they mean that the host has hung up.
type call struct {
	wire.Call
	conn *wire.Conn
}

func (c call) answer(answer wire.Answer, failure error) {
	if failure != nil {
		answer = wire.Answer{Error: failure.Error()}
		answer.Errno, _ = errors.AsType[unix.Errno](failure)
	}
	_ = c.conn.Send(wire.KindAnswer, answer)
}

// untilHangUp returns a context that also ends when the host hangs up, for a call in which it sends nothing more.
func (c call) untilHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = c.conn.Read()
	}()
	return ctx, cancel
}

// receive tells the host to go ahead, and writes the Data frames that it then sends.
func (c call) receive(to io.Writer) error {
	c.answer(wire.Answer{}, nil)
	var failure error
	for {
		frame, err := c.conn.Read()
		switch {
		case err != nil:
			return err
		case frame.Kind == wire.KindEnd:
			return failure
		case failure == nil:
			// After a failure the rest is still read, so that the host is not left blocked in a write.
			_, failure = to.Write(frame.Payload)
			if failure != nil {
				c.answer(wire.Answer{}, failure)
			}
		}
	}
}

func (s *liveServer) answerCall(ctx context.Context, stream net.Conn) {
	c := call{conn: wire.NewConn(stream)}
	frame, err := c.conn.Read()
	if err != nil || frame.Decode(&c.Call) != nil {
		return
	}
	switch c.Op {
	case wire.OpSpawn:
		c.answer(s.spawnLive(c.Call))
	case wire.OpProcesses:
		c.answer(wire.Answer{Processes: s.children.describeLive()}, nil)
	case wire.OpAttach, wire.OpInput, wire.OpSignal, wire.OpResize:
		s.answerProcessCall(ctx, c)
	case wire.OpKillLargest:
		c.answer(s.children.killLargest(c.MinBytes))
	case wire.OpStat, wire.OpList, wire.OpMakeDir, wire.OpMove, wire.OpRemove, wire.OpUpload, wire.OpDownload:
		c.answer(s.answerFileCall(c))
	case wire.OpWatch:
		c.answer(s.watch(c.Call))
	case wire.OpChanges:
		c.answer(s.watchers.changes(ctx, c))
	case wire.OpUnwatch:
		c.answer(wire.Answer{}, s.watchers.remove(c.Watcher))
	case wire.OpUsage:
		c.answer(readUsage())
	case wire.OpDial:
		dial(ctx, c, stream)
	default:
		c.answer(wire.Answer{}, fmt.Errorf("unknown operation %q", c.Op))
	}
}

// dial joins the call's connection to a server in the sandbox.
func dial(ctx context.Context, c call, stream net.Conn) {
	dialer := net.Dialer{Timeout: 15 * time.Second}
	dialer.SetMultipathTCP(false)
	local, err := dialer.DialContext(ctx, "tcp", c.Address.String())
	c.answer(wire.Answer{}, err)
	if err != nil {
		return
	}
	defer local.Close()
	defer context.AfterFunc(ctx, func() { _ = local.Close() })()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(local, c.conn.Rest())
		_ = local.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(stream, local)
	_ = stream.Close()
	<-sent
}
