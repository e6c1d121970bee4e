// Package client is the Go client of kiln's HTTP API.
//
// Every call is safe to repeat, and is repeated while the server cannot be
// reached or asks for patience. A refusal is a *jobs.Problem.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// Config says how to reach a server.
type Config struct {
	// URL is the server's root, such as http://127.0.0.1:8080.
	URL   string
	Token string
	// HTTPClient must have no Timeout, which would cut waits and streams.
	HTTPClient *http.Client
	// RetryFor is how long a call goes on through failures that may pass. The
	// default is five minutes, or three seconds while the server has never
	// answered. Below zero, nothing is tried twice.
	RetryFor time.Duration
	// OnRetry, if set, is told of each failure that will be tried again.
	OnRetry func(err error, pause time.Duration)
}

// Client calls one server as one tenant. It is safe for concurrent use.
type Client struct {
	config   Config
	answered atomic.Bool
}

// New checks the configuration. It does not contact the server.
func New(config Config) (*Client, error) {
	root, err := url.Parse(config.URL)
	if err != nil || root.Host == "" || root.Scheme != "http" && root.Scheme != "https" || root.RawQuery != "" {
		return nil, fmt.Errorf("the server's URL is %q; it must look like http://127.0.0.1:8080", config.URL)
	}
	config.URL, config.Token = strings.TrimRight(config.URL, "/"), strings.TrimSpace(config.Token)
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token holds a character that no API key has")
	}
	config.HTTPClient = cmp.Or(config.HTTPClient, &http.Client{Transport: newTransport()})
	return &Client{config: config}, nil
}

// FromEnv returns a client for KILN_URL and KILN_TOKEN.
func FromEnv() (*Client, error) {
	if os.Getenv("KILN_URL") == "" {
		return nil, errors.New("KILN_URL is not set")
	}
	return New(Config{URL: os.Getenv("KILN_URL"), Token: os.Getenv("KILN_TOKEN")})
}

// Close drops idle connections. The client stays usable.
func (c *Client) Close() { c.config.HTTPClient.CloseIdleConnections() }

func newTransport() http.RoundTripper {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport
	}
	transport := standard.Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	// Longer than a wait, and than admitting the largest batch.
	transport.ResponseHeaderTimeout = 5 * time.Minute
	return transport
}
