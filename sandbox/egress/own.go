package egress

import (
	"net/netip"
	"slices"
	"strings"

	"example.com/kiln/sandbox/wire"
)

// A sandbox's names for itself mean its own loopback, unless the job has asked for the worker's.
// NO_PROXY says so to the clients that understand it. No one syntax covers 127.0.0.0/8 or IPv6 for
// all of them, so the proxy also sends back to the sandbox what it gets for those names.

var (
	loopback4     = netip.MustParseAddr("127.0.0.1")
	loopbackRange = netip.MustParsePrefix("127.0.0.0/8")
)

// NoProxy returns the entries of NO_PROXY. None is in brackets, which some clients cannot parse.
func (l Allowlist) NoProxy() []string {
	hosts := slices.DeleteFunc([]string{"localhost", "127.0.0.1", "::1", wire.Hostname}, func(host string) bool {
		return slices.ContainsFunc(l, func(rule Rule) bool { return rule.names(host, rule.port) })
	})
	hosts = append(hosts, "0.0.0.0", "::")
	if !slices.ContainsFunc(l, func(rule Rule) bool { return rule.addresses.Overlaps(loopbackRange) }) {
		hosts = append(hosts, loopbackRange.String())
	}
	return hosts
}

// names says whether the rule allows host and port, and is not just "*".
func (r Rule) names(host string, port uint16) bool {
	return r.suffix != "." && Allowlist{r}.Allows(host, port)
}

// ownAddresses returns the addresses in the sandbox that host stands for, if any.
func (p *Proxy) ownAddresses(host string, port uint16) []netip.Addr {
	listed := slices.ContainsFunc(p.allow, func(rule Rule) bool { return rule.names(host, port) })
	address, err := netip.ParseAddr(host)
	if err != nil {
		if listed || !isOwnName(plainName(host)) {
			return nil
		}
		return []netip.Addr{loopback4, netip.IPv6Loopback()}
	}
	address = address.Unmap()
	switch {
	case address == netip.IPv4Unspecified():
		return []netip.Addr{loopback4}
	case address == netip.IPv6Unspecified():
		return []netip.Addr{netip.IPv6Loopback()}
	case !address.IsLoopback(), listed && p.addresses.Check(address) == nil:
		return nil
	}
	return []netip.Addr{address}
}

func isOwnName(name string) bool {
	return strings.HasSuffix(name, ".localhost") || slices.Contains([]string{"localhost", "ip6-localhost", "ip6-loopback", wire.Hostname}, name)
}
