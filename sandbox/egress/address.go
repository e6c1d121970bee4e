package egress

import (
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

// AddressPolicy says which addresses kiln may dial for others. The zero value allows only public ones.
type AddressPolicy struct {
	// Private lists the loopback and private ranges that the operator has opened.
	Private []netip.Prefix
}

// DeniedError says why an address may not be dialled.
type DeniedError struct {
	Address netip.Addr
	// Never is set if no setting could allow the address.
	Never bool
}

func (e *DeniedError) Error() string {
	if e.Never {
		return e.Address.String() + " is a link-local, metadata or reserved address, which is never allowed"
	}
	return e.Address.String() + " is a loopback or private address that the operator has not allowed"
}

var (
	// neverRanges hold cloud metadata services, or addresses that hide another.
	neverRanges = ranges(
		"169.254.0.0/16", "fe80::/10", // Link-local.
		"100.100.100.200/32", "168.63.129.16/32", "192.0.0.0/24", // Alibaba, Azure, Oracle.
		"fd00:ec2::/32", "fd20:ce::254/128", "fd00:c1::a9fe:a9fe/128", // AWS, Google, Oracle.
		"0.0.0.0/8", "224.0.0.0/3", "ff00::/8", // This host, multicast, reserved.
		"2001::/32", "2002::/16", "64:ff9b:1::/48", // Teredo, 6to4, local NAT64.
	)
	privateRanges = ranges(
		"127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "198.18.0.0/15",
		"::1/128", "fc00::/7", "fec0::/10",
	)
	globalUnicast6 = netip.MustParsePrefix("2000::/3")
	nat64          = netip.MustParsePrefix("64:ff9b::/96")
)

func ranges(texts ...string) []netip.Prefix {
	prefixes := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		prefixes[i] = netip.MustParsePrefix(text)
	}
	return prefixes
}

func within(prefixes []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// Check returns a *DeniedError unless address may be dialled.
func (p AddressPolicy) Check(address netip.Addr) error {
	address = address.WithZone("").Unmap()
	if nat64.Contains(address) {
		bytes := address.As16()
		address = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	private := within(privateRanges, address)
	switch {
	case within(neverRanges, address), !private && !address.Is4() && !globalUnicast6.Contains(address):
		return &DeniedError{Address: address, Never: true}
	case private && !within(p.Private, address):
		return &DeniedError{Address: address}
	}
	return nil
}

// Dialer returns a dialer that checks each address just before it connects to
// it, so that a name cannot resolve one way for the check and another for the dial.
func (p AddressPolicy) Dialer() *net.Dialer {
	return &net.Dialer{
		Timeout: 15 * time.Second,
		Control: func(_, address string, _ syscall.RawConn) error {
			target, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return p.Check(target.Addr())
		},
	}
}
