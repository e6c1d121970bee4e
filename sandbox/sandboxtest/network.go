package sandboxtest

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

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
