package wire

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"time"
)

// DialLoopback connects, from the host, to a server on a sandbox's own loopback.
//
// The host opens a connection in the tunnel and sends 16 bytes of address and 2 of port.
// The agent answers with one byte once it has connected, and otherwise hangs up.
type DialLoopback func(netip.AddrPort) (net.Conn, error)

const loopbackTimeout = 15 * time.Second

// DialLoopback is the host's side. Closing the connection ends only what it sends.
func (t *Tunnel) DialLoopback(server netip.AddrPort) (net.Conn, error) {
	conn, err := t.Open()
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(loopbackTimeout)) // It cannot fail in a tunnel.
	address := server.Addr().As16()
	_, err = conn.Write(binary.BigEndian.AppendUint16(address[:], server.Port()))
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return conn, nil
}

// AnswerLoopback is the agent's side. It connects to the server that the host asks for on remote.
func AnswerLoopback(ctx context.Context, remote net.Conn) (*net.TCPConn, error) {
	var request [18]byte
	if _, err := io.ReadFull(remote, request[:]); err != nil {
		return nil, err
	}
	server := netip.AddrPortFrom(netip.AddrFrom16([16]byte(request[:16])).Unmap(), binary.BigEndian.Uint16(request[16:]))
	dialer := net.Dialer{Timeout: loopbackTimeout}
	local, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, server)
	if err != nil {
		return nil, err
	}
	if _, err := remote.Write([]byte{1}); err != nil {
		_ = local.Close()
		return nil, err
	}
	return local, nil
}
