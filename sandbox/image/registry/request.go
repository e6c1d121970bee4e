package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"example.com/kiln/internal/retryafter"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/internal/stall"
)

// Repository is one repository, as one user sees it. It is safe for concurrent use.
// Its errors are a *RefusedError, or else faults that may pass.
type Repository struct {
	client         *http.Client
	registry, path string
	login          Login

	mu            sync.Mutex
	authorization string
	// plain says that the registry is on loopback, and has no TLS.
	plain bool
}

// LoggedIn says whether the user has credentials for the registry.
func (r *Repository) LoggedIn() bool { return r.login != Login{} }

const (
	firstPause = 200 * time.Millisecond
	// A request is repeated for up to busyTime while the registry answers 429 or 5xx, and for unreachableTime while it does not answer.
	busyTime, unreachableTime = 30 * time.Second, 2 * time.Second
)

// request sends a request for a path beneath the repository until it has a successful answer, whose body the caller closes.
func (r *Repository) request(ctx context.Context, method, path string, header http.Header) (*http.Response, error) {
	began := time.Now()
	for pause := firstPause; ; pause *= 2 {
		response, err := r.requestOnce(ctx, method, path, header)
		if err == nil || errors.As(err, new(*RefusedError)) {
			return response, err
		}
		wait, limit := pause/2+rand.N(pause), unreachableTime
		if busy, ok := errors.AsType[*BusyError](err); ok {
			wait, limit = max(wait, busy.RetryAfter), busyTime
		}
		if time.Since(began)+wait > limit || !sleep.For(ctx, wait) {
			return nil, err
		}
	}
}

// requestOnce logs in if the registry asks for that, as it does at first and whenever a token has expired.
func (r *Repository) requestOnce(ctx context.Context, method, path string, header http.Header) (*http.Response, error) {
	response, err := r.sendToRegistry(ctx, method, path, header)
	// A host that the registry has redirected to gets no credentials.
	if err == nil && response.StatusCode == http.StatusUnauthorized && response.Request.URL.Host == endpoint(r.registry) {
		_ = response.Body.Close()
		if err := r.authorize(ctx, response.Header.Values("WWW-Authenticate")); err != nil {
			return nil, err
		}
		response, err = r.sendToRegistry(ctx, method, path, header)
	}
	if err != nil {
		return nil, err
	}
	return response, r.check(response)
}

func (r *Repository) sendToRegistry(ctx context.Context, method, path string, header http.Header) (*http.Response, error) {
	r.mu.Lock()
	authorization, plain := r.authorization, r.plain
	r.mu.Unlock()
	target := &url.URL{Scheme: "https", Host: endpoint(r.registry), Path: "/v2/" + r.path + path}
	if plain {
		target.Scheme = "http"
	}
	response, err := r.send(ctx, method, target, authorization, header)
	if noTLS := errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(tls.RecordHeaderError)); !noTLS || plain {
		return response, err
	}
	if !isLoopback(r.registry) {
		return nil, refused("the registry has no TLS, which only one on loopback may do without")
	}
	r.mu.Lock()
	r.plain = true
	r.mu.Unlock()
	return r.sendToRegistry(ctx, method, path, header)
}

// send gives up on an answer, or on its body, that makes no progress.
func (r *Repository) send(ctx context.Context, method string, target *url.URL, authorization string, header http.Header) (*http.Response, error) {
	ctx, watchdog := stall.Watch(ctx, answerTimeout)
	request := (&http.Request{Method: method, URL: target, Header: http.Header{"User-Agent": {"kiln"}}}).WithContext(ctx)
	for name, values := range header {
		request.Header[name] = values
	}
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	var response *http.Response
	err := checkScheme(request)
	if err == nil {
		response, err = r.client.Do(request)
	}
	if err != nil {
		watchdog.Stop()
		// The URL is left out, since one that a registry has signed is a secret.
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return nil, explainDenial(err)
	}
	response.Body = watchedBody{watchdog.Reader(response.Body), response.Body, watchdog}
	return response, nil
}

type watchedBody struct {
	io.Reader
	body     io.Closer
	watchdog *stall.Watchdog
}

func (b watchedBody) Close() error {
	defer b.watchdog.Stop()
	return b.body.Close()
}

// errMissing is the refusal for a 404.
var errMissing = &RefusedError{Reason: "the registry has no such image"}

// check closes an answer that is no success, and says why it is none.
func (r *Repository) check(response *http.Response) error {
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	_ = response.Body.Close()
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return &BusyError{Status: status, RetryAfter: retryafter.Parse(response.Header.Get("Retry-After"), time.Now())}
	case status == http.StatusNotFound:
		return errMissing
	case denied && r.LoggedIn():
		return refused("the registry refused the login of %.100q, or has no such image for that user (%d)", r.login.Username, status)
	case denied:
		return refused("the registry has no such image, or it needs a login (%d); add one with `kiln registry login %s`", status, r.registry)
	}
	return refused("the registry answered %d", status)
}

var challengeParameter = regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^,\s]*))`)

// authorize answers a challenge, with the login itself or with a token for it.
func (r *Repository) authorize(ctx context.Context, challenges []string) (err error) {
	var authorization string
	if r.LoggedIn() {
		authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(r.login.Username+":"+r.login.Password))
	}
	for _, challenge := range challenges {
		if scheme, rest, _ := strings.Cut(challenge, " "); strings.EqualFold(scheme, "Bearer") {
			parameters := map[string]string{}
			for _, match := range challengeParameter.FindAllStringSubmatch(rest, -1) {
				parameters[strings.ToLower(match[1])] = match[2] + match[3]
			}
			authorization, err = r.fetchToken(ctx, parameters["realm"], parameters["service"], authorization)
			break
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.authorization = authorization
	return err
}

// fetchToken asks only to pull from this repository, whatever the challenge names.
func (r *Repository) fetchToken(ctx context.Context, realm, service, basic string) (string, error) {
	target, err := url.Parse(realm)
	if err != nil {
		return "", refused("the registry names a token server that is no URL")
	}
	query := target.Query()
	query.Set("scope", "repository:"+r.path+":pull")
	if service != "" {
		query.Set("service", service)
	}
	target.RawQuery = query.Encode()
	response, err := r.send(ctx, http.MethodGet, target, basic, nil)
	if err == nil {
		err = r.check(response)
	}
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer); err != nil {
		return "", fmt.Errorf("read the token server's answer: %w", err)
	}
	return "Bearer " + cmp.Or(answer.Token, answer.AccessToken), nil
}
