package live

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"example.com/kiln/jobs/queue/livecall"
)

// Dial connects to a server that listens on the sandbox's loopback. The connection lasts until ctx ends, and must be closed.
func (s Sandbox) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	stream, _, err := s.open(ctx, livecall.Call{Op: livecall.Dial, Port: port})
	if err != nil {
		return nil, err
	}
	// The pipe supplies the deadlines of a net.Conn. Whichever side ends first closes the other.
	conn, far := net.Pipe()
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, stream)
	}()
	go func() {
		_, err := io.Copy(stream, far)
		if err != nil {
			// The server takes no more, and its answer may still be on its way.
			_, _ = io.Copy(io.Discard, far)
		}
		_ = stream.Close()
	}()
	return conn, nil
}

// Port says where a request goes in a sandbox.
type Port struct {
	Number uint16
	// Prefix is the API's path for the server's root, without a last slash. Path is the rest, from that slash. Both are escaped.
	Prefix, Path string
	// OwnHost, if set, says that the request's origin is this port's alone, and is the Host that the server gets.
	// The server then has cookies, redirects and its own Authorization, as any site does.
	OwnHost string
}

// Proxy passes an HTTP or WebSocket request to a server in the sandbox, and its answer back.
// No credential goes in, and nothing comes out that a browser would let act for the API's origin.
// If Proxy returns an error, it has written nothing.
func (s Sandbox) Proxy(w http.ResponseWriter, r *http.Request, port Port) (failure error) {
	inside, err := url.Parse("http://localhost:" + strconv.Itoa(int(port.Number)) + port.Path)
	if err != nil {
		return problem(http.StatusBadRequest, "the path cannot be read; percent-encode it")
	}
	inside.RawQuery = r.URL.RawQuery
	conn, err := s.Dial(r.Context(), port.Number)
	if err != nil {
		return err
	}
	defer conn.Close()
	body := &lentBody{body: r.Body}
	defer body.takeBack()
	r = r.WithContext(r.Context())
	r.Body = io.NopCloser(body)
	if r.ContentLength != 0 && r.ProtoMajor == 1 {
		// To keep the connection, net/http would consume the rest of the body as soon as the answer begins.
		w.Header().Set("Connection", "close")
	}

	proxy := httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL, request.Out.Host = inside, port.OwnHost
			if port.OwnHost != "" {
				removeListed(request.Out.Header, proxyCredentialHeaders)
				request.SetXForwarded()
				return
			}
			removeCredentials(request.Out.Header)
			request.Out.Header.Set("X-Forwarded-Prefix", port.Prefix)
		},
		Transport: oneConnection{ctx: r.Context(), conn: conn},
		ModifyResponse: func(response *http.Response) error {
			if port.OwnHost != "" {
				clear(w.Header()) // The API's own would forbid caching and sniffing.
				removeListed(response.Header, proxyCommandHeaders)
				return nil
			}
			response.Header = confine(response, inside, port.Prefix)
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) {
			failure = problem(http.StatusBadGateway, "the server on port %d of the sandbox hung up, or does not answer in HTTP/1", port.Number)
		},
		FlushInterval: -1, ErrorLog: slog.NewLogLogger(s.client.log.Handler(), slog.LevelDebug),
	}
	proxy.ServeHTTP(w, r)
	return failure
}

// oneConnection sends one request on a connection that is open already.
type oneConnection struct {
	ctx  context.Context
	conn net.Conn
}

// RoundTrip keeps back interim answers and trailers, which ReverseProxy would pass on unseen by confine.
func (c oneConnection) RoundTrip(request *http.Request) (*http.Response, error) {
	transport := &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return c.conn, nil },
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
	}
	// ReverseProxy learns of interim answers from a trace in the request's own context.
	response, err := transport.RoundTrip(request.WithContext(c.ctx))
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusOK && response.StatusCode != http.StatusSwitchingProtocols {
		_ = response.Body.Close()
		return nil, http.ErrNotSupported
	}
	// The transport puts the trailers in the original.
	passed := *response
	passed.Trailer = nil
	return &passed, nil
}

// lentBody is a request's body in the hands of a transport, whose goroutine may outlive the handler.
type lentBody struct {
	mu   sync.Mutex
	body io.Reader
}

func (b *lentBody) Read(buffer []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.body == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.body.Read(buffer)
}

// takeBack waits for a read that is under way, and fails all later ones.
func (b *lentBody) takeBack() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.body = nil
}

// In these lists of headers, a name that ends in a hyphen stands for all that begin with it.
var (
	// proxyCredentialHeaders are those that a sign-in proxy in front of kiln may add, and credentialHeaders has kiln's own too.
	proxyCredentialHeaders = []string{"X-Forwarded-", "X-Auth-Request-", "Cf-Access-", "X-Amzn-Oidc-", "X-Goog-Iap-", "X-Ms-Token-"}
	credentialHeaders      = append([]string{"Authorization", "Cookie"}, proxyCredentialHeaders...)
	// passedHeaders describe only the answer that they come with. Any other header might set something for the whole origin.
	passedHeaders = []string{
		"Accept-Ranges", "Allow", "Content-Disposition", "Content-Encoding", "Content-Language", "Content-Length", "Content-Range",
		"Content-Type", "Etag", "Last-Modified", "Retry-After", "Sec-Websocket-", "Mcp-", "Grpc-", "X-",
	}
	// commandHeaders are exceptions among those: they instruct a proxy in front of kiln, or would replace kiln's own.
	commandHeaders      = append([]string{"X-Content-Type-Options"}, proxyCommandHeaders...)
	proxyCommandHeaders = []string{"X-Accel-", "X-Sendfile", "X-Sendfile2", "X-Lighttpd-", "X-Reproxy-", "X-Litespeed-"}
)

func isListed(name string, list []string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		return name == entry || strings.HasSuffix(entry, "-") && strings.HasPrefix(name, entry)
	})
}

func removeListed(header http.Header, list []string) {
	maps.DeleteFunc(header, func(name string, _ []string) bool { return isListed(name, list) })
}

// removeCredentials also removes any other header that repeats the API key.
func removeCredentials(header http.Header) {
	_, key, _ := strings.Cut(header.Get("Authorization"), " ")
	key = strings.TrimSpace(key)
	for name, values := range header {
		if isListed(name, credentialHeaders) || key != "" && strings.Contains(strings.Join(values, "\n"), key) {
			delete(header, name)
		}
	}
}

// sandboxPolicy lacks allow-same-origin, so a page gets an origin of its own, with none of the dashboard's storage or rights.
const sandboxPolicy = "sandbox allow-scripts allow-forms"

// confine returns the headers that the caller gets with the answer to a request for inside.
func confine(response *http.Response, inside *url.URL, prefix string) http.Header {
	header := http.Header{}
	for name, values := range response.Header {
		switching := response.StatusCode == http.StatusSwitchingProtocols && (name == "Connection" || name == "Upgrade")
		if switching || isListed(name, passedHeaders) && !isListed(name, commandHeaders) {
			header[name] = values
		}
	}
	header.Set("Content-Security-Policy", sandboxPolicy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Accel-Buffering", "no")
	if location := redirectWithin(response.Header.Get("Location"), inside); location != "" {
		header.Set("Location", prefix+location)
	}
	return header
}

// redirectWithin returns the path and query of a redirect that stays on the same server, and "" for any other.
// A client sends its key along when it follows a redirect, so the sandbox must not be able to name another route of the API.
func redirectWithin(location string, inside *url.URL) string {
	target, err := inside.Parse(location)
	if location == "" || err != nil || target.Scheme != inside.Scheme || target.Port() != inside.Port() ||
		!slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, target.Hostname()) {
		return ""
	}
	// The path is cleaned after decoding, because clients take %2e for a dot.
	clean := path.Clean("/" + target.Path)
	if strings.HasSuffix(target.Path, "/") && clean != "/" {
		clean += "/"
	}
	return (&url.URL{Path: clean, RawQuery: target.RawQuery, Fragment: target.Fragment}).String()
}
