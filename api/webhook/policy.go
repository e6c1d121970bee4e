package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/store"
)

// OperatorPolicy allows private addresses for a URL that the operator gave. The operator then need not open a
// range, which would open it to tenants too.
var OperatorPolicy = egress.AddressPolicy{Private: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}}

// CheckURL returns a *jobs.FieldError for a URL that the policy could never let a sender
// reach. It looks up no name, since a name's addresses are checked each time they are dialled.
func CheckURL(policy egress.AddressPolicy, raw string) error {
	refuse := func(problem string) error { return &jobs.FieldError{Field: "webhook.url", Problem: problem} }
	if err := (&jobs.Webhook{URL: raw}).Check(); err != nil {
		return err
	}
	target, _ := url.Parse(raw) // It has been checked.
	if strings.ContainsFunc(raw, unicode.IsControl) {
		return refuse("holds a control character")
	}
	if port, err := strconv.ParseUint(target.Port(), 10, 16); target.Port() != "" && (err != nil || port == 0) {
		return refuse("must have a port from 1 to 65535")
	}
	host := strings.TrimSuffix(strings.ToLower(target.Hostname()), ".")
	address, err := netip.ParseAddr(host)
	switch {
	case host == "localhost" || strings.HasSuffix(host, ".localhost"):
		if policy.Check(netip.IPv6Loopback()) == nil {
			return nil
		}
		address = netip.MustParseAddr("127.0.0.1")
	case err != nil && endsInNumber(host):
		return refuse("has a host that is neither a name nor an address in the usual form, such as 203.0.113.7")
	case err != nil:
		return nil
	}
	if denied, ok := errors.AsType[*egress.DeniedError](policy.Check(address)); ok {
		return refuse(explainDenial(denied))
	}
	return nil
}

// endsInNumber finds the likes of 2130706433 and 0x7f.1, which only some resolvers take for addresses.
func endsInNumber(host string) bool {
	label := host[strings.LastIndexByte(host, '.')+1:]
	digits, hex := strings.CutPrefix(label, "0x")
	if hex {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(digits, "0123456789") == ""
}

func explainDenial(denied *egress.DeniedError) string {
	if denied.Never {
		return denied.Error() + ", whatever --webhook-allow says"
	}
	return fmt.Sprintf("%s; `kiln serve` and `kiln up` allow it with --webhook-allow %s", denied, netip.PrefixFrom(denied.Address, denied.Address.BitLen()))
}

// URLChecker checks webhook URLs on a node that runs no sender. It uses the policy that the sender which started
// last has stored.
type URLChecker struct {
	Store *store.Store

	mu     sync.Mutex
	policy egress.AddressPolicy
	readAt time.Time
}

// CheckURL is the package's CheckURL. Its error may also be the database's.
func (c *URLChecker) CheckURL(ctx context.Context, raw string) error {
	if CheckURL(egress.AddressPolicy{}, raw) == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) > time.Second {
		allowed, err := c.Store.WebhookRanges(ctx)
		if err != nil {
			return err
		}
		c.policy.Private, c.readAt = allowed, time.Now()
	}
	return CheckURL(c.policy, raw)
}
