package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"example.com/kiln/jobs/queue"
)

const (
	// maxRequests bounds the requests that are open on one link, and requestWindowBytes what each has unread.
	maxRequests        = 4096
	requestWindowBytes = 256 << 10
	// idleTimeout is how long a link with no request stays open.
	idleTimeout = time.Minute
)

func http2Config() *http.HTTP2Config {
	return &http.HTTP2Config{
		MaxConcurrentStreams: maxRequests, MaxReceiveBufferPerStream: requestWindowBytes,
		// With less, requests whose readers have stalled could hold up all the others.
		MaxReceiveBufferPerConnection: maxRequests * requestWindowBytes,
		SendPingTimeout:               10 * time.Second, PingTimeout: 15 * time.Second,
	}
}

func onlyHTTP2() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	return &protocols
}

// Serve answers the requests that API nodes send to worker, until ctx ends.
func Serve(ctx context.Context, conn *queue.Conn, worker string, key Key, handler http.Handler) error {
	config, err := key.tlsConfig()
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: handler, TLSConfig: config, Protocols: onlyHTTP2(), HTTP2: http2Config(), ReadHeaderTimeout: 2 * redisTimeout,
		ErrorLog: slog.NewLogLogger(conn.Log.Handler(), slog.LevelDebug),
	}
	var closing sync.WaitGroup
	defer closing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	closing.Go(func() {
		<-ctx.Done()
		_ = server.Close()
	})
	links := listen(conn, worker)
	defer links.Close()
	if err := server.ServeTLS(links, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// ErrNotSent means that the worker could not be reached, so that it has seen nothing of the request.
var ErrNotSent = errors.New("the worker cannot be reached")

// Client sends requests to workers, over one link to each. It is safe for concurrent use.
type Client struct {
	redis   *queue.Conn
	dialing singleflight.Group
	// open ends when the client is closed.
	open  context.Context
	close context.CancelFunc

	mu    sync.Mutex
	links map[string]*http.ClientConn
}

// NewClient returns a client, which must be closed before conn is.
func NewClient(conn *queue.Conn) *Client {
	c := &Client{redis: conn, links: map[string]*http.ClientConn{}}
	c.open, c.close = context.WithCancel(context.Background())
	return c
}

// Close breaks off all requests.
func (c *Client) Close() {
	c.close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, link := range c.links {
		_ = link.Close()
	}
}

// Do sends a request to a worker, once. Its URL must start with https://, and the host in it is ignored.
// The request's body and the response's can be used at the same time.
func (c *Client) Do(worker string, key Key, request *http.Request) (*http.Response, error) {
	link, err := c.linkTo(request.Context(), worker, key)
	if err == nil {
		err = link.Reserve()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	return link.RoundTrip(request)
}

func (c *Client) linkTo(ctx context.Context, worker string, key Key) (*http.ClientConn, error) {
	if link := c.find(worker); link != nil {
		return link, nil
	}
	select {
	case dialed := <-c.dialing.DoChan(worker, func() (any, error) { return c.dial(worker, key) }):
		link, _ := dialed.Val.(*http.ClientConn)
		return link, dialed.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// find returns the working link to a worker, or nil.
func (c *Client) find(worker string) *http.ClientConn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if link := c.links[worker]; link != nil && link.Err() == nil {
		return link
	}
	return nil
}

func (c *Client) dial(worker string, key Key) (*http.ClientConn, error) {
	if link := c.find(worker); link != nil {
		return link, nil
	}
	config, err := key.tlsConfig()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Protocols: onlyHTTP2(), HTTP2: http2Config(), IdleConnTimeout: idleTimeout, DisableCompression: true,
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			link, err := dialLink(ctx, c.redis, worker)
			if err != nil {
				return nil, err
			}
			return tls.Client(link, config), nil
		},
	}
	ctx, cancel := context.WithTimeout(c.open, redisTimeout)
	defer cancel()
	link, err := transport.NewClientConn(ctx, "https", "worker:443")
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.open.Err(); err != nil {
		return nil, errors.Join(err, link.Close())
	}
	for name, other := range c.links {
		if other.Err() != nil {
			delete(c.links, name)
		}
	}
	c.links[worker] = link
	return link, nil
}
