// Package client is the Go client of kiln's HTTP API.
//
// Every call but an upload from a reader is safe to repeat. The client retries it while the server cannot be reached
// or reports a transient failure, such as 429 or 503. When the server refuses a call, the error is a *jobs.Problem.
// A program that fails is no error: its result says what happened.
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
	URL string
	// Token is an API key.
	Token string
	// HTTPClient is optional. It must have no Timeout, which would cut waits and streams short.
	HTTPClient *http.Client
	// RetryFor is how long a call is retried after transient failures. The default is five minutes, or three
	// seconds if the server has never answered. A negative value turns retries off.
	RetryFor time.Duration
	// OnRetry, if set, is called before each retry with the failure and the pause that follows it.
	OnRetry func(err error, pause time.Duration)
}

// Client calls one server as one tenant. It is safe for concurrent use.
type Client struct {
	config   Config
	answered atomic.Bool
}

// New returns a client, or an error if the configuration is invalid. It does not contact the server.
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

// FromEnv returns a client that takes its URL and token from the variables KILN_URL and KILN_TOKEN.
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
	// This is longer than a long poll, and than admitting the largest batch.
	transport.ResponseHeaderTimeout = 5 * time.Minute
	return transport
}
