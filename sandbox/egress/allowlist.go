// Package egress decides where a sandbox or a webhook may connect, and is the
// proxy through which a sandbox does.
package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Allowlist is the destinations that a job or a tenant may ask for.
type Allowlist []Rule

// Rule is a name, the names beneath one, or a range of addresses, on one port or on any.
type Rule struct {
	text string
	// suffix is ".example.com" for "*.example.com", and "." for "*".
	name, suffix string
	addresses    netip.Prefix
	port         uint16 // Zero is any.
}

// MaxRules bounds one allowlist.
const MaxRules = 256

// ParseAllowlist reads entries such as example.com, *.example.com:443, * and 192.0.2.0/24.
func ParseAllowlist(entries []string) (Allowlist, error) {
	if len(entries) > MaxRules {
		return nil, fmt.Errorf("has more than the maximum of %d entries", MaxRules)
	}
	list := make(Allowlist, len(entries))
	for i, entry := range entries {
		var err error
		if list[i], err = parseRule(entry); err != nil {
			return nil, fmt.Errorf("%.80q %w", entry, err)
		}
	}
	return list, nil
}

var namePattern = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}$`)

// plainName returns a host name in lower case with no final dot, or "" if it is none.
func plainName(host string) string {
	name := strings.TrimSuffix(host, ".")
	if len(name) > 253 || strings.ContainsFunc(name, func(r rune) bool { return r > 0x7f }) {
		return ""
	}
	name = strings.ToLower(name)
	// Resolvers read such names as 127.1 and 0x7f000001 as addresses.
	last := name[strings.LastIndexByte(name, '.')+1:]
	if _, err := strconv.ParseUint(last, 0, 64); !errors.Is(err, strconv.ErrSyntax) || !namePattern.MatchString(name) {
		return ""
	}
	return name
}

func parseRule(entry string) (Rule, error) {
	rule, host := Rule{text: entry}, entry
	if strings.Contains(entry, "://") {
		return Rule{}, errors.New("is a URL; give only its host, with a port if you like")
	}
	if before, port, err := net.SplitHostPort(entry); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return Rule{}, errors.New("has no valid port")
		}
		host, rule.port = before, uint16(number)
	}

	if addresses, err := ParseRange(host); err == nil {
		rule.addresses = addresses
	} else if host == "*" {
		rule.suffix = "."
	} else if parent, wild := strings.CutPrefix(host, "*."); wild && plainName(parent) != "" {
		rule.suffix = "." + plainName(parent)
	} else if name := plainName(host); name != "" {
		rule.name = name
	} else {
		return Rule{}, errors.New("is not a name, a wildcard such as *.example.com, an address or a CIDR range")
	}
	return rule, nil
}

// ParseRange reads a CIDR range or a single address.
func ParseRange(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()), nil
	}
	addresses, err := netip.ParsePrefix(text)
	return addresses.Masked(), err
}

func (r Rule) String() string { return r.text }

// covers says whether r allows all that other does.
func (r Rule) covers(other Rule) bool {
	switch {
	case r.port != 0 && r.port != other.port:
		return false
	case r.addresses.IsValid() || other.addresses.IsValid():
		return r.addresses.Contains(other.addresses.Addr()) && r.addresses.Bits() <= other.addresses.Bits()
	case r.suffix == "":
		return r.name == other.name
	default:
		return r.suffix == "." || strings.HasSuffix(other.name+other.suffix, r.suffix)
	}
}

func (l Allowlist) covers(other Rule) bool {
	return slices.ContainsFunc(l, func(rule Rule) bool { return rule.covers(other) })
}

// Allows says whether the list names host and port. A range matches only a
// host given as an address: to resolve unlisted names would let data out by DNS.
func (l Allowlist) Allows(host string, port uint16) bool {
	target := Rule{name: plainName(host), port: port}
	if addresses, err := ParseRange(host); err == nil && !strings.Contains(host, "/") {
		target.addresses = addresses
	} else if target.name == "" {
		return false
	}
	return l.covers(target)
}

// Outside returns the first rule that allows something which bound does not.
func (l Allowlist) Outside(bound Allowlist) (Rule, bool) {
	for _, rule := range l {
		if !bound.covers(rule) {
			return rule, true
		}
	}
	return Rule{}, false
}
