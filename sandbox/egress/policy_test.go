package egress

import (
	"errors"
	"net/netip"
	"testing"
)

func list(t *testing.T, entries ...string) Allowlist {
	t.Helper()
	parsed, err := ParseAllowlist(entries)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestAllows(t *testing.T) {
	allow := list(t, "Packages.Example.com", "*.example.org:443", "192.0.2.0/24", "[2001:db8::/32]:8080")
	for _, c := range []struct {
		host string
		port uint16
		want bool
	}{
		{"packages.example.com", 8080, true},
		{"PACKAGES.example.com.", 80, true},
		{"a.packages.example.com", 80, false},
		{"packages.example.com.example.net", 80, false},
		{"pac\u212Aages.example.com", 80, false}, // The Kelvin sign folds to k.
		{"a.b.example.org", 443, true},
		{"a.example.org", 80, false},
		{"example.org", 443, false},
		{"notexample.org", 443, false},
		{"192.0.2.7", 22, true},
		{"::ffff:192.0.2.7", 22, true},
		{"192.0.3.7", 22, false},
		{"192.0.2.0/25", 22, false},
		{"2001:db8::1", 8080, true},
		{"2001:db8::1", 80, false},
		{"", 80, false},
	} {
		if got := allow.Allows(c.host, c.port); got != c.want {
			t.Errorf("Allows(%q, %d) = %t", c.host, c.port, got)
		}
	}
	for _, disguised := range []string{"192.0.2.7", "3221225991", "0xc0000207", "192.0.519", "0300.0.2.7"} {
		if list(t, "*").Allows(disguised, 80) {
			t.Errorf("* allows the address %s", disguised)
		}
	}
}

func TestBadRules(t *testing.T) {
	for _, entry := range []string{"", "https://example.com", "example.com/path", "example.com:0", "example.com:http", "a*.example.com", "*.", "exa mple.com", "192.0.2.0/33"} {
		if _, err := ParseAllowlist([]string{entry}); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
}

func TestOutside(t *testing.T) {
	tenant := list(t, "*.example.org", "example.com:443", "192.0.2.0/24")
	for entry, within := range map[string]bool{
		"a.example.org": true, "*.a.example.org:80": true, "*.example.org": true, "example.com:443": true, "192.0.2.128/25": true,
		"example.org": false, "*.org": false, "*": false, "example.com": false, "*.example.com:443": false, "192.0.2.0/23": false,
	} {
		if _, outside := list(t, entry).Outside(tenant); outside == within {
			t.Errorf("%s: outside is %t", entry, outside)
		}
	}
}

func TestAddressPolicy(t *testing.T) {
	everything := AddressPolicy{Private: ranges("0.0.0.0/0", "::/0")}
	for want, addresses := range map[string][]string{
		"public":  {"192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1", "64:ff9b::c000:201"},
		"private": {"127.0.0.1", "127.9.9.9", "::1", "10.1.2.3", "172.31.0.1", "192.168.0.1", "100.64.0.1", "fd12::1", "::ffff:10.0.0.1", "64:ff9b::7f00:1"},
		"never": {
			"169.254.169.254", "169.254.170.2", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::", "::a9fe:a9fe", "fe80::1%eth0",
			"fd00:ec2::254", "100.100.100.200", "168.63.129.16", "192.0.0.192", "0.0.0.0", "::", "224.0.0.1", "255.255.255.255", "ff02::1",
		},
	} {
		for _, text := range addresses {
			address, got := netip.MustParseAddr(text), "public"
			if denied, ok := errors.AsType[*DeniedError](AddressPolicy{}.Check(address)); ok && denied.Never {
				got = "never"
			} else if ok {
				got = "private"
			}
			if opened := everything.Check(address) == nil; got != want || opened == (want == "never") {
				t.Errorf("%s is %s, want %s; open to an operator: %t", text, got, want, opened)
			}
		}
	}
	if (AddressPolicy{Private: ranges("10.1.0.0/16")}).Check(netip.MustParseAddr("10.2.0.1")) == nil {
		t.Error("opening one private range opened another")
	}
}
