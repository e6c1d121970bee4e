package egress

import (
	"context"
	"net"
	"net/netip"
	"strconv"

	"example.com/kiln/sandbox/wire"
)

const errUnlisted = denial("it is not in the job's network.allow")

// splitDestination returns an empty host, which no rule allows, if there is no valid port.
func splitDestination(destination string) (host string, port uint16) {
	host, text, _ := net.SplitHostPort(destination)
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil || number == 0 {
		return "", 0
	}
	return host, uint16(number)
}

// mayReach says whether route has anywhere to look for destination.
func (p *Proxy) mayReach(destination string) bool {
	host, port := splitDestination(destination)
	return p.allow.Allows(host, port) || len(p.ownAddresses(host, port)) > 0
}

// route connects to the sandbox's own server if destination names one, and otherwise to what the allowlist names.
func (p *Proxy) route(ctx context.Context, destination string, loopback wire.DialLoopback) (net.Conn, error) {
	host, port := splitDestination(destination)
	for _, address := range p.ownAddresses(host, port) {
		if conn, err := loopback(netip.AddrPortFrom(address, port)); err == nil {
			return conn, nil
		}
	}
	if !p.allow.Allows(host, port) {
		return nil, errUnlisted
	}
	return p.dial(ctx, destination)
}

// Dial connects to what the allowlist names, for the host to fetch something on the job's behalf. It counts as the job's own connections do.
func (p *Proxy) Dial(ctx context.Context, _, destination string) (net.Conn, error) {
	if !p.allow.Allows(splitDestination(destination)) {
		p.ledger.note(printable(destination), errUnlisted.Error())
		return nil, errUnlisted
	}
	return p.dial(ctx, destination)
}

// closeWrite ends what is sent on a connection that route made.
func closeWrite(conn net.Conn) {
	if metered, ok := conn.(*meteredConn); ok {
		conn = metered.Conn
	}
	if halves, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = halves.CloseWrite()
	} else {
		_ = conn.Close() // A tunnel's connection can still be read.
	}
}
