package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"

	"example.com/kiln/sandbox/wire"
)

// The defaults of a Config.
const (
	DefaultMaxBytes          = 4 << 30
	DefaultRequestsPerSecond = 100
)

// Config is the operator's part of every job's proxy.
type Config struct {
	Addresses AddressPolicy
	// MaxBytes caps what one job sends and receives in all.
	MaxBytes int64
	// RequestsPerSecond slows a job that asks for more.
	RequestsPerSecond float64
}

// Proxy is one job's way out: an HTTP proxy, with CONNECT, to what its allowlist names.
type Proxy struct {
	allow     Allowlist
	addresses AddressPolicy
	dialer    *net.Dialer
	requests  *rate.Limiter
	maxBytes  int64
	usedBytes atomic.Int64
	ledger    ledger
}

// NewProxy returns a proxy whose caps span all its calls of Serve.
func NewProxy(config Config, allow Allowlist) *Proxy {
	perSecond := cmp.Or(config.RequestsPerSecond, DefaultRequestsPerSecond)
	return &Proxy{
		allow: allow, addresses: config.Addresses, dialer: config.Addresses.Dialer(), maxBytes: cmp.Or(config.MaxBytes, DefaultMaxBytes),
		requests: rate.NewLimiter(rate.Limit(perSecond), int(perSecond)+1),
	}
}

// Decisions returns what the proxy has allowed and denied since the last call.
func (p *Proxy) Decisions() []Decision { return p.ledger.drain() }

const (
	maxConnections         = 128
	maxRequestHeaderBytes  = 64 << 10
	maxResponseHeaderBytes = 256 << 10
)

// Serve answers the connections of listener until that fails, and then ends them all.
// loopback reaches the sandbox that they come from.
func (p *Proxy) Serve(listener net.Listener, loopback wire.DialLoopback) {
	dial := func(ctx context.Context, _, destination string) (net.Conn, error) {
		return p.route(ctx, destination, loopback)
	}
	ctx, cancel := context.WithCancel(context.Background())
	silent := log.New(io.Discard, "", 0)
	transport := &http.Transport{
		DialContext:        dial,
		DisableCompression: true, MaxIdleConns: maxConnections, MaxIdleConnsPerHost: 16,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
	}
	forward := &httputil.ReverseProxy{
		Transport: transport, ErrorLog: silent, FlushInterval: -1,
		// The request's URL is already whole. Rewrite would have dropped parts of an unusual query.
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) { p.refuse(w, destinationOf(r), err) },
	}
	var open sync.RWMutex // Held shared by each handler.
	server := &http.Server{
		ErrorLog: silent, ReadHeaderTimeout: time.Minute, MaxHeaderBytes: maxRequestHeaderBytes,
		BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			open.RLock()
			defer open.RUnlock()
			if ctx.Err() == nil {
				p.handle(ctx, w, r, transport, forward)
			}
		}),
	}
	_ = server.Serve(netutil.LimitListener(listener, maxConnections)) // It ends with the command.
	cancel()
	_ = server.Close()
	open.Lock()
	defer open.Unlock()
	transport.CloseIdleConnections()
}

func destinationOf(r *http.Request) string {
	if r.URL.Port() == "" && r.Method != http.MethodConnect {
		return net.JoinHostPort(r.URL.Hostname(), "80")
	}
	return r.URL.Host
}

// denial is a reason of the policy's, as against a failure of the network.
type denial string

func (d denial) Error() string { return string(d) }

func (p *Proxy) handle(ctx context.Context, w http.ResponseWriter, r *http.Request, transport *http.Transport, forward http.Handler) {
	if p.requests.Wait(ctx) != nil {
		panic(http.ErrAbortHandler) // To return would answer 200.
	}
	destination := destinationOf(r)
	switch {
	case r.Method != http.MethodConnect && r.URL.Scheme != "http":
		p.refuse(w, destination, denial("the proxy takes only http URLs and CONNECT"))
	case !p.mayReach(destination):
		p.refuse(w, destination, errUnlisted)
	case r.Method == http.MethodConnect:
		p.connect(ctx, w, transport, destination)
	default:
		forward.ServeHTTP(w, r)
	}
}

// refuse puts the reason in the status line too: after a CONNECT, that is all that most tools show.
func (p *Proxy) refuse(w http.ResponseWriter, destination string, cause error) {
	status, reason := http.StatusForbidden, ""
	if denied, ok := errors.AsType[*DeniedError](cause); ok {
		reason = denied.Error()
	} else if denied, ok := errors.AsType[denial](cause); ok {
		reason = denied.Error()
	}
	destination = printable(destination)
	text := "kiln denied " + destination + ": " + reason
	if reason != "" {
		p.ledger.note(destination, reason)
	} else if _, unknown := errors.AsType[*net.DNSError](cause); unknown {
		status, text = http.StatusBadGateway, "kiln could not resolve "+destination
	} else {
		status, text = http.StatusBadGateway, "kiln could not reach "+destination
	}

	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n", status, text, len(text)+1, text)
}

func (p *Proxy) connect(ctx context.Context, w http.ResponseWriter, transport *http.Transport, destination string) {
	upstream, err := transport.DialContext(ctx, "tcp", destination)
	if err != nil {
		p.refuse(w, destination, err)
		return
	}
	defer upstream.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { _, _ = upstream.SetDeadline(time.Unix(1, 0)), client.SetDeadline(time.Unix(1, 0)) })()

	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(upstream, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), client))
		closeWrite(upstream)
	})
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		_, _ = io.Copy(client, upstream)
	}
	_, _ = client.SetReadDeadline(time.Unix(1, 0)), client.Close()
	_ = upstream.SetDeadline(time.Unix(1, 0))
	sending.Wait()
}

func (p *Proxy) errSpent() error {
	return denial(fmt.Sprintf("the job has used its %d bytes of network traffic", p.maxBytes))
}

func (p *Proxy) dial(ctx context.Context, destination string) (net.Conn, error) {
	if p.usedBytes.Load() >= p.maxBytes {
		return nil, p.errSpent()
	}
	conn, err := p.dialer.DialContext(ctx, "tcp", destination)
	if _, denied := errors.AsType[*DeniedError](err); denied {
		return nil, err
	}
	// It was allowed, whether or not it was reached.
	tally := p.ledger.note(printable(destination), "")
	if err != nil {
		return nil, err
	}
	return &meteredConn{Conn: conn, proxy: p, tally: tally}, nil
}

// meteredConn counts its bytes against the job's cap, and fails once that is spent.
type meteredConn struct {
	net.Conn
	proxy *Proxy
	tally *tally
	cut   sync.Once
}

func (c *meteredConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if spent := c.charge(n); spent != nil {
		return 0, spent
	}
	return n, err
}

func (c *meteredConn) Write(data []byte) (int, error) {
	if err := c.charge(len(data)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

func (c *meteredConn) charge(bytes int) error {
	if bytes == 0 {
		return nil
	}
	used := c.proxy.usedBytes.Add(int64(bytes))
	if used <= c.proxy.maxBytes {
		c.proxy.ledger.addBytes(c.tally.destination, int64(bytes))
		return nil
	}
	err := c.proxy.errSpent()
	c.cut.Do(func() {
		c.proxy.ledger.note(c.tally.destination, err.Error())
		_ = c.Close()
	})
	return err
}
