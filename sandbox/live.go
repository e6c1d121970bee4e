package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"example.com/kiln/sandbox/wire"
)

// Live is the way to a sandbox's processes, files and ports while it runs steps, or none.
//
// Unlike a Sandbox, it serves any number of calls at once, and a call whose context ends harms nothing else.
// A *RefusedError is the agent's reason for a failure. ErrLost says that the sandbox has ended.
type Live struct {
	box    *Sandbox
	tunnel *wire.Tunnel
	// calls holds a token for each call under way.
	calls chan struct{}
	guard memoryGuard
}

// OpenLive starts the live tunnel, which lasts as long as the sandbox. It may be called once.
// With a proxy, every process of the sandbox can use that from now on.
func (s *Sandbox) OpenLive(ctx context.Context, proxy Proxy) (*Live, error) {
	tunnel, err := wire.NewTunnel(s.conn, wire.KindLive, true)
	if err != nil {
		return nil, err
	}
	l := &Live{box: s, tunnel: tunnel, calls: make(chan struct{}, wire.MaxCalls)}
	s.live = l
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	s.conn.Demux(tunnel.Deliver, s.gone, func() {
		s.abandon()
		end()
		tunnel.Close()
	})
	// Without a proxy nobody accepts the agent's connections, and the tunnel refuses all but a few.
	if proxy != nil {
		go proxy(tunnel.Listener(), func(server netip.AddrPort) (net.Conn, error) { return l.dialLoopback(life, server) })
	}
	_, err = s.request(ctx, func() error { return s.conn.Send(wire.KindOpenLive, wire.OpenLive{Proxy: proxy != nil}) }, nil)
	if err != nil {
		return nil, err
	}
	if meter, ok := s.instance.(MemoryMeter); ok && s.spec.LongLived {
		go l.guardMemory(life, meter)
	}
	return l, nil
}

// liveCall is the host's end of one connection in the live tunnel.
type liveCall struct {
	live   *Live
	ctx    context.Context
	stream net.Conn
	conn   *wire.Conn
	// hangUp ends the call. It can be repeated.
	hangUp func()
}

// begin waits for its turn, sends a call, and reads the first answer. If it succeeds, the caller must hang up.
func (l *Live) begin(ctx context.Context, request wire.Call) (*liveCall, wire.Answer, error) {
	select {
	case l.calls <- struct{}{}:
	case <-ctx.Done():
		return nil, wire.Answer{}, context.Cause(ctx)
	}
	if l.tunnel.Crowded() {
		<-l.calls
		return nil, wire.Answer{}, &RefusedError{Reason: "too many earlier connections to the sandbox are still open; try again", Errno: syscall.EAGAIN}
	}
	return l.beginNow(ctx, request, func() { <-l.calls })
}

// beginNow calls ended once the connection is gone.
func (l *Live) beginNow(ctx context.Context, request wire.Call, ended func()) (*liveCall, wire.Answer, error) {
	stream, err := l.tunnel.Open()
	if err != nil {
		ended()
		return nil, wire.Answer{}, fmt.Errorf("%w: %w", ErrLost, err)
	}
	c := &liveCall{live: l, ctx: ctx, stream: stream, conn: wire.NewConn(stream)}
	stop := context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Unix(1, 0)) })
	c.hangUp = sync.OnceFunc(func() {
		stop()
		go func() {
			defer ended()
			// Closing ends only what the host sends. Reading on lets the agent see that, and finish.
			_ = stream.Close()
			_ = stream.SetReadDeadline(time.Now().Add(time.Second))
			_, _ = io.Copy(io.Discard, stream)
		}()
	})
	if err := c.conn.Send(wire.KindCall, request); err != nil {
		c.hangUp()
		return nil, wire.Answer{}, c.explain(err)
	}
	answer, err := c.readAnswer()
	if err != nil {
		c.hangUp()
		return nil, wire.Answer{}, err
	}
	return c, answer, nil
}

// ask makes a call that has one answer.
func (l *Live) ask(ctx context.Context, request wire.Call) (wire.Answer, error) {
	c, answer, err := l.begin(ctx, request)
	if err == nil {
		c.hangUp()
	}
	return answer, err
}

// askNow is ask for kiln's own calls, which must not wait behind those of users.
func (l *Live) askNow(ctx context.Context, request wire.Call) (wire.Answer, error) {
	c, answer, err := l.beginNow(ctx, request, func() {})
	if err == nil {
		c.hangUp()
	}
	return answer, err
}

func (c *liveCall) readAnswer() (wire.Answer, error) {
	frame, err := c.conn.Read()
	if err != nil {
		return wire.Answer{}, c.explain(err)
	}
	return decodeAnswer(frame)
}

// maxAnswerCommas is more than a true answer has. It bounds the items that are decoded, each of which takes more memory than text.
const maxAnswerCommas = 500_000

func decodeAnswer(frame wire.Frame) (answer wire.Answer, err error) {
	if frame.Kind != wire.KindAnswer || bytes.Count(frame.Payload, []byte(",")) > maxAnswerCommas {
		return answer, frame.Unexpected()
	}
	if err := frame.Decode(&answer); err != nil {
		return answer, err
	}
	if answer.Error != "" {
		return wire.Answer{}, &RefusedError{Reason: printable(answer.Error), Errno: answer.Errno}
	}
	return answer, nil
}

// explain says why a call's connection failed.
func (c *liveCall) explain(err error) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return fmt.Errorf("%w: %w", ErrLost, err)
}

// send makes a call that takes the bytes of data. It stops early if the agent fails.
func (l *Live) send(ctx context.Context, request wire.Call, data io.Reader) error {
	c, _, err := l.begin(ctx, request)
	if err != nil {
		return err
	}
	defer c.hangUp()
	answered := make(chan error, 1)
	go func() {
		_, err := c.readAnswer()
		answered <- err
	}()
	buffer := make([]byte, wire.ChunkBytes)
	for len(answered) == 0 {
		n, readErr := data.Read(buffer)
		if n > 0 {
			if err := c.conn.Write(wire.KindData, buffer[:n]); err != nil {
				return c.explain(err)
			}
		}
		if errors.Is(readErr, io.EOF) {
			break
		}
		if readErr != nil {
			return readErr
		}
	}
	if err := c.conn.Write(wire.KindEnd, nil); err != nil {
		return c.explain(err)
	}
	return <-answered
}
