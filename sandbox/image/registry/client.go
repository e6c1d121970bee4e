package registry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"example.com/kiln/sandbox/egress"
)

// RefusedError says that the fault is the caller's, or the image's, so that trying again cannot help.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

func refused(format string, args ...any) error {
	return &RefusedError{Reason: fmt.Sprintf(format, args...)}
}

// BusyError says that a registry has answered 429 or 5xx, again and again.
type BusyError struct {
	Status int
	// RetryAfter is what it asked for, or zero.
	RetryAfter time.Duration
}

func (e *BusyError) Error() string { return fmt.Sprintf("the registry answered %d", e.Status) }

// Policy says what a client may dial.
type Policy struct {
	// Allow has the registries, which may be on private addresses since the operator named them.
	Allow Allowlist
	// Others applies to any other host that a registry sends the client to.
	Others egress.AddressPolicy
}

// anyPrivate still denies link-local and metadata addresses.
var anyPrivate = egress.AddressPolicy{Private: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}}

// addressesFor returns the rules for dialling HOST:PORT.
func (p Policy) addressesFor(destination string) egress.AddressPolicy {
	named := slices.ContainsFunc(p.Allow, func(rule Reference) bool {
		host := endpoint(rule.Registry)
		return destination == host || destination == host+":443" || isLoopback(host) && destination == host+":80"
	})
	if named {
		return anyPrivate
	}
	return p.Others
}

// Login is a user's credentials. The zero value is none.
type Login struct{ Username, Password string }

// Client reads from registries. It is safe for concurrent use.
type Client struct {
	// toRegistry serves the requests to a repository's own registry, and toOthers those to any host that it names.
	toRegistry, toOthers *http.Transport
	// repositories keeps the tokens of those that were last used.
	repositories *lru.Cache[repositoryKey, *Repository]
}

type repositoryKey struct {
	name  string
	login Login
}

const (
	maxRedirects    = 10
	maxRepositories = 4096
	// answerTimeout is how long a registry may be silent.
	answerTimeout = 30 * time.Second
)

// NewClient returns a client that obeys policy. It uses no proxy, since the policy could not check what a proxy dials.
func NewClient(policy Policy) *Client {
	repositories, _ := lru.New[repositoryKey, *Repository](maxRepositories) // The size is above 0.
	others := func(string) egress.AddressPolicy { return policy.Others }
	return &Client{toRegistry: newTransport(policy.addressesFor), toOthers: newTransport(others), repositories: repositories}
}

func newTransport(addressesFor func(destination string) egress.AddressPolicy) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, network, destination string) (net.Conn, error) {
			return addressesFor(destination).Dialer().DialContext(ctx, network, destination)
		},
		DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: answerTimeout,
		MaxResponseHeaderBytes: 256 << 10, ReadBufferSize: 64 << 10,
	}
}

// registryTransport keeps one registry from sending kiln to the private address of another.
type registryTransport struct {
	client *Client
	host   string
}

func (t registryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.TrimSuffix(request.URL.Host, ":443") == strings.TrimSuffix(t.host, ":443") {
		return t.client.toRegistry.RoundTrip(request)
	}
	return t.client.toOthers.RoundTrip(request)
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects {
		return refused("the registry redirects more than %d times", maxRedirects)
	}
	// Go would keep it for another port, or a subdomain.
	if next.URL.Host != earlier[0].URL.Host {
		next.Header.Del("Authorization")
	}
	return checkScheme(next)
}

func checkScheme(request *http.Request) error {
	if request.URL.Scheme == "https" || request.URL.Scheme == "http" && isLoopback(request.URL.Host) {
		return nil
	}
	return refused("the registry sends kiln to %.100q, which is not HTTPS", request.URL.Scheme+"://"+request.URL.Host)
}

// Close closes the idle connections. The client can still be used.
func (c *Client) Close() {
	c.toRegistry.CloseIdleConnections()
	c.toOthers.CloseIdleConnections()
}

// Repository returns the repository of a reference, as login sees it.
func (c *Client) Repository(ref Reference, login Login) *Repository {
	key := repositoryKey{ref.Repository(), login}
	client := &http.Client{Transport: registryTransport{c, endpoint(ref.Registry)}, CheckRedirect: checkRedirect}
	fresh := &Repository{client: client, registry: ref.Registry, path: ref.Path, login: login}
	if known, found, _ := c.repositories.PeekOrAdd(key, fresh); found {
		return known
	}
	return fresh
}

// explainDenial turns a denied address into a refusal, and returns other errors unchanged.
func explainDenial(err error) error {
	denied, ok := errors.AsType[*egress.DeniedError](err)
	switch {
	case !ok:
		return err
	case denied.Never:
		return refused("the registry leads to %s", denied)
	}
	return refused("the registry sends kiln to another host, and %s; --webhook-allow opens such ranges", denied)
}
