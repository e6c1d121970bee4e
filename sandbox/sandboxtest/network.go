package sandboxtest

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/wire"
)

func (s suite) proxy(t *testing.T) {
	download := noise(3 << 20)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		upload, _ := io.ReadAll(r.Body)
		_, _ = w.Write(append(upload, download...))
	})
	allowed, other := httptest.NewServer(handler), httptest.NewServer(handler)
	defer allowed.Close()
	defer other.Close()
	allow, err := egress.ParseAllowlist([]string{allowed.Listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	proxy := egress.NewProxy(egress.Config{Addresses: egress.AddressPolicy{Private: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}}, allow)

	b := s.start(t)
	const curl = "curl -sS --proxy " + wire.ProxyAddress + " "
	// At once: plainly, through CONNECT, and with an upload.
	fetch := bash("for way in '' --proxytunnel; do " + curl + "$way " + allowed.URL + " | sha256sum & done >got; " +
		curl + "--proxytunnel --data-binary @- " + allowed.URL + " | wc -c; wait; cat got")
	fetch.Proxy, fetch.Stdin = proxy.Serve, download
	sum := fmt.Sprintf("%x  -", sha256.Sum256(download))
	b.expect(fetch, fmt.Sprintf("%d\n%s\n%s", 2*len(download), sum, sum))

	denied := bash(curl + other.URL)
	denied.Proxy = proxy.Serve
	if got := b.output(denied); !strings.Contains(got, "not in the job's network.allow") {
		t.Errorf("another server answered %.100q", got)
	}

	const couldNotConnect = "7"
	direct := bash("curl -s " + allowed.URL + "; echo $?")
	direct.Proxy = proxy.Serve
	b.expect(direct, couldNotConnect)
	b.expect(bash(curl+allowed.URL+" 2>/dev/null; echo $?"), couldNotConnect)
}

// ownServers sends every request through the proxy, as a client does that cannot read NO_PROXY.
func (s suite) ownServers(t *testing.T) {
	onHost := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a server of the host was reached") }))
	defer onHost.Close()
	port := strconv.Itoa(onHost.Listener.Addr().(*net.TCPAddr).Port)
	proxy := egress.NewProxy(egress.Config{Addresses: egress.AddressPolicy{Private: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}}, nil)

	b := s.start(t)
	fetchAll := func(hosts, options string) sandbox.Command {
		command := held(`for host in ` + hosts + `; do for way in '' --proxytunnel; do
			curl -gs ` + options + ` --proxy ` + wire.ProxyAddress + ` $way "http://$host:` + port + `/page"; done; done; true`)
		command.Proxy = proxy.Serve
		return command
	}
	const hosts = "0.0.0.0 127.0.0.1 127.8.9.10 localhost app.LOCALHOST. " + wire.Hostname
	ways := 2 * len(strings.Fields(hosts))
	b.expect(fetchAll(hosts, "-o /dev/null -w '%{http_code}%{http_connect}'"), strings.Repeat("403000000403", ways/2))
	proxy.Decisions()

	b.put(sandbox.File{Path: "page", Mode: 0o644, Data: []byte("x")})
	serve := func(address, probe string) {
		b.expect(held("python3 -m http.server --bind "+address+" "+port+" & echo $! >pid; until curl -gso /dev/null "+probe+":"+port+"; do sleep 0.05; done"), "")
	}
	serve("0.0.0.0", "127.0.0.1")
	b.expect(fetchAll(hosts, ""), strings.Repeat("x", ways))
	direct := held(`python3 -c 'import urllib.request as r; print(r.urlopen("http://app.localhost:` + port + `/page").read())'`)
	direct.Proxy = proxy.Serve
	b.expect(direct, "b'x'")
	// A container may have no IPv6 address.
	if b.run(held(`python3 -c 'import socket; socket.socket(socket.AF_INET6).bind(("::1", 0))'`)).Succeeded() {
		b.expect(held("kill $(<pid); while kill -0 $(<pid); do sleep 0.05; done"), "")
		serve("::1", "[::1]")
		b.expect(fetchAll("'[::]' '[::1]' app.localhost", ""), "xxxxxx")
	}
	if decisions := proxy.Decisions(); len(decisions) > 0 {
		t.Errorf("traffic within the sandbox was audited: %+v", decisions)
	}
}
