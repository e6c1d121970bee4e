package egress

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var loopback = Config{Addresses: AddressPolicy{Private: ranges("127.0.0.1/32")}}

// noServers stands for a sandbox in which nothing listens.
func noServers(netip.AddrPort) (net.Conn, error) { return nil, io.EOF }

// through returns a client whose requests go through proxy, and a function that stops the proxy.
func through(t *testing.T, proxy *Proxy) (*http.Client, func()) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan struct{})
	go func() { defer close(stopped); proxy.Serve(listener, noServers) }()
	transport := &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()}),
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	stop := func() { listener.Close(); <-stopped; transport.CloseIdleConnections() }
	t.Cleanup(stop)
	return &http.Client{Transport: transport}, stop
}

func fetch(client *http.Client, url string) string {
	response, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body), err)
}

// origins starts a plain and a TLS server, and counts what reaches them.
func origins(t *testing.T, body string) ([]*httptest.Server, *atomic.Int64) {
	var reached atomic.Int64
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reached.Add(1)
		_, _ = io.WriteString(w, body+r.URL.RawQuery)
	})
	servers := []*httptest.Server{httptest.NewServer(handler), httptest.NewTLSServer(handler)}
	for _, server := range servers {
		t.Cleanup(server.Close)
	}
	return servers, &reached
}

func TestAllowedRequestsPassAndAreCounted(t *testing.T) {
	servers, _ := origins(t, "hello ")
	for _, server := range servers {
		address := server.Listener.Addr().String()
		proxy := NewProxy(loopback, list(t, address))
		client, stop := through(t, proxy)
		if got := fetch(client, server.URL+"/?a;b"); got != "200 hello a;b<nil>" {
			t.Errorf("%s: %s", server.URL, got)
		}
		stop()
		if got := proxy.Decisions(); len(got) != 1 || got[0].Destination != address || got[0].Denied != "" || got[0].Bytes == 0 {
			t.Errorf("decisions: %+v", got)
		}
	}
}

func TestDenialsSayWhy(t *testing.T) {
	servers, reached := origins(t, "")
	for _, server := range servers {
		byName := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
		for _, c := range []struct {
			proxy    *Proxy
			url, why string
		}{
			{NewProxy(loopback, list(t, "127.0.0.1:1")), server.URL, "not in the job's network.allow"},
			{NewProxy(loopback, list(t, "127.0.0.1")), byName, "not in the job's network.allow"},
			{NewProxy(Config{}, list(t, "127.0.0.1")), server.URL, "loopback or private"},
			// The name is allowed; the address that it resolves to is not.
			{NewProxy(Config{}, list(t, "localhost")), byName, "loopback or private"},
		} {
			client, stop := through(t, c.proxy)
			if got := fetch(client, c.url); !strings.Contains(got, c.why) {
				t.Errorf("%s: %s", c.url, got)
			}
			stop()
			if got := c.proxy.Decisions(); len(got) != 1 || !strings.Contains(got[0].Denied, c.why) {
				t.Errorf("decisions: %+v", got)
			}
		}
	}
	if reached.Load() != 0 {
		t.Error("a denied request reached its server")
	}
}

func TestBytesAreCapped(t *testing.T) {
	servers, _ := origins(t, strings.Repeat("x", 1<<20))
	for _, server := range servers {
		config := loopback
		config.MaxBytes = 100_000
		client, _ := through(t, NewProxy(config, list(t, "127.0.0.1")))
		if got := fetch(client, server.URL); len(got) > 100_100 || strings.HasSuffix(got, "<nil>") {
			t.Errorf("%d bytes came, ending %q", len(got), got[max(0, len(got)-40):])
		}
		if got := fetch(client, server.URL); !strings.Contains(got, "100000 bytes of network traffic") {
			t.Errorf("after the cap: %.200s", got)
		}
	}
}

func TestRequestsPastTheRateWait(t *testing.T) {
	servers, reached := origins(t, "")
	config := loopback
	config.RequestsPerSecond = 1e-6 // One now, and the next in days.
	proxy := NewProxy(config, list(t, "127.0.0.1"))
	client, stop := through(t, proxy)
	fetch(client, servers[0].URL)
	second := make(chan string)
	go func() { second <- fetch(client, servers[0].URL) }()
	for proxy.requests.Tokens() > -0.5 && reached.Load() == 1 {
		time.Sleep(time.Millisecond)
	}
	stop()
	<-second
	if reached.Load() != 1 {
		t.Errorf("%d requests passed", reached.Load())
	}
}

func TestTheLedgerIsBounded(t *testing.T) {
	var l ledger
	for i := range 3 * maxDestinations {
		l.note(fmt.Sprint(i), "no")
	}
	if got := l.drain(); len(got) != maxDestinations+1 || got[maxDestinations].Count != 2*maxDestinations {
		t.Errorf("%d decisions, the last %+v", len(got), got[len(got)-1])
	}
}

func TestAResponsesHeaderIsBounded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Padding", strings.Repeat("x", 2*maxResponseHeaderBytes))
	}))
	defer server.Close()
	client, _ := through(t, NewProxy(loopback, list(t, "127.0.0.1")))
	if got := fetch(client, server.URL); !strings.HasPrefix(got, "502") {
		t.Errorf("got %.100s", got)
	}
}
