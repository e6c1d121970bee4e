package sandbox

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"

	"example.com/kiln/sandbox/wire"
)

// Dial connects to a server that listens on port in the sandbox, on its IPv4 or else its IPv6 loopback.
// The connection lasts until ctx ends, and has a CloseWrite method. The Errno is ECONNREFUSED if nothing listens.
func (l *Live) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	conn, err := l.dialLoopback(ctx, netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port))
	if refused, ok := errors.AsType[*RefusedError](err); !ok || refused.Errno != syscall.ECONNREFUSED {
		return conn, err
	}
	conn, err6 := l.dialLoopback(ctx, netip.AddrPortFrom(netip.IPv6Loopback(), port))
	if err6 != nil {
		return nil, err // The sandbox may have no IPv6 at all.
	}
	return conn, nil
}

func (l *Live) dialLoopback(ctx context.Context, server netip.AddrPort) (net.Conn, error) {
	c, _, err := l.begin(ctx, wire.Call{Op: wire.OpDial, Address: server})
	if err != nil {
		return nil, err
	}
	return portConn{Conn: c.stream, call: c}, nil
}

// portConn is a connection to a server in a sandbox.
type portConn struct {
	net.Conn
	call *liveCall
}

func (c portConn) Read(buffer []byte) (int, error) { return c.call.conn.Rest().Read(buffer) }

// CloseWrite ends what is sent. The server's answer can still be read.
func (c portConn) CloseWrite() error { return c.Conn.Close() }

func (c portConn) Close() error {
	c.call.hangUp()
	return nil
}
