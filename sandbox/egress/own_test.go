package egress

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func TestOwnNamesMeanTheSandboxUnlessTheJobAsksForTheWorkers(t *testing.T) {
	const both = "[127.0.0.1 ::1]"
	for _, c := range []struct{ allow, host, want string }{
		{"example.com", "0.0.0.0", "[127.0.0.1]"},
		{"example.com", "::", "[::1]"},
		{"example.com", "::ffff:127.4.5.6", "[127.4.5.6]"},
		{"example.com", "App.Localhost.", both},
		{"example.com", "sandbox", both},
		{"*", "localhost", both},
		{"127.0.0.1:81", "127.0.0.1", "[127.0.0.1]"},
		{"0.0.0.0/0", "0.0.0.0", "[127.0.0.1]"},
		{"0.0.0.0/0", "127.0.0.2", "[127.0.0.2]"}, // The operator has not opened it.
		{"127.0.0.1:80", "127.0.0.1", "[]"},
		{"localhost", "localhost", "[]"},
		{"*", "localhost.example.com", "[]"},
		{"*", "notlocalhost", "[]"},
		{"*", "192.0.2.1", "[]"},
	} {
		if got := fmt.Sprint(NewProxy(loopback, list(t, c.allow)).ownAddresses(c.host, 80)); got != c.want {
			t.Errorf("with %s allowed, %s is %s in the sandbox, want %s", c.allow, c.host, got, c.want)
		}
	}
}

func TestNoProxyLeavesOutWhatTheJobAsksFor(t *testing.T) {
	for allow, want := range map[string]string{
		"*":              "localhost,127.0.0.1,::1,sandbox,0.0.0.0,::,127.0.0.0/8",
		"127.0.0.1:8080": "localhost,::1,sandbox,0.0.0.0,::",
		"localhost":      "127.0.0.1,::1,sandbox,0.0.0.0,::,127.0.0.0/8",
	} {
		if got := strings.Join(list(t, allow).NoProxy(), ","); got != want {
			t.Errorf("%s: %s", allow, got)
		}
	}
}

func FuzzAllowlist(f *testing.F) {
	f.Add("*.example.org:443", "*.org", "a.example.org:443")
	f.Add("192.0.2.0/25", "192.0.2.0/24", "[::ffff:192.0.2.7]:80")
	f.Add("example.com", "*", "EXAMPLE.com.:80")
	f.Add("*", "*", "0x7f.1:80")
	f.Add("[::1]:80", "::/0", "[::1%lo]:80")
	f.Fuzz(func(t *testing.T, jobsRule, tenantsRule, destination string) {
		job, err := ParseAllowlist([]string{jobsRule})
		if err != nil {
			return
		}
		host, port := splitDestination(destination)
		allowed := job.Allows(host, port)
		if _, err := netip.ParseAddr(host); err == nil && allowed && !job[0].addresses.IsValid() {
			t.Errorf("the name %q allows the address %q", jobsRule, host)
		}
		if allowed && printable(destination) != destination && len(destination) < 260 {
			t.Errorf("%q allows %q", jobsRule, destination)
		}
		tenant, err := ParseAllowlist([]string{tenantsRule})
		if _, outside := job.Outside(tenant); err == nil && !outside && allowed && !tenant.Allows(host, port) {
			t.Errorf("%q is within %q, yet allows %q", jobsRule, tenantsRule, destination)
		}
		for _, address := range NewProxy(Config{}, job).ownAddresses(host, port) {
			if !address.IsLoopback() {
				t.Errorf("%q is taken for the sandbox's %s", destination, address)
			}
		}
	})
}
