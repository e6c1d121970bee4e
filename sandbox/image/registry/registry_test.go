package registry

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/image/registry/registrytest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheAllowlistMatchesWholeHostsAndParts(t *testing.T) {
	list, err := ParseAllowlist([]string{"registry.example.com/team/", "LocalHost:5000", endpoint(dockerHub.Registry) + "/library"})
	must(t, err)
	for text, want := range map[string]bool{
		"registry.example.com/team/app:1": true, "registry.example.com/team": true, "localhost:5000/any": true, "python:3": true,
		"registry.example.com/teammate/app": false, "registry.example.com.evil.example/team/app": false, "registry.example.com:444/team/app": false,
		"localhost:5001/any": false, "someone/python": false,
	} {
		ref, err := ParseReference(text)
		if err != nil || list.Allows(ref) != want {
			t.Errorf("%s: allowed is not %t (%v)", text, want, err)
		}
	}
	for _, rule := range []string{"", "team", "https://registry.example.com", "*.example.com", "registry.example.com/Team", "registry.example.com/a:1"} {
		if _, err := ParseAllowlist([]string{rule}); err == nil {
			t.Errorf("the rule %q was taken", rule)
		}
	}
}

func TestOnlyANamedRegistryMayBePrivateAndNoneMayBeAMetadataAddress(t *testing.T) {
	list, err := ParseAllowlist([]string{"registry.example.com"})
	must(t, err)
	policy, private, metadata := Policy{Allow: list}, netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("169.254.169.254")
	named := policy.addressesFor("registry.example.com:443")
	if named.Check(private) != nil || named.Check(metadata) == nil {
		t.Error("the named registry has the wrong rules")
	}
	for _, other := range []string{"registry.example.com:22", "registry.example.com:80", "tokens.example.com:443"} {
		if policy.addressesFor(other).Check(private) == nil {
			t.Errorf("%s may be private", other)
		}
	}
}

type rig struct {
	*registrytest.Registry
	t     *testing.T
	image v1.Image
	blob  []byte
}

func newRig(t *testing.T) rig {
	r := rig{Registry: registrytest.Start(t, false), t: t}
	layer, err := random.Layer(300<<10, "application/vnd.docker.image.rootfs.diff.tar.gzip")
	must(t, err)
	compressed, err := layer.Compressed()
	must(t, err)
	r.blob, err = io.ReadAll(compressed)
	must(t, err)
	r.image = registrytest.Image(t, v1.Config{Env: []string{"A=1"}}, layer)
	r.Push("app:1", r.image)
	r.Push(registrytest.Private+"app:1", r.image)
	return r
}

func (r rig) open(path string, login Login, others ...netip.Prefix) *Repository {
	client := NewClient(Policy{Allow: Allowlist{{Registry: r.Host}}, Others: egress.AddressPolicy{Private: others}})
	r.t.Cleanup(client.Close)
	return client.Repository(Reference{Registry: r.Host, Path: path}, login)
}

func (r rig) intercept(handle func(http.ResponseWriter, *http.Request) bool) {
	r.Intercept.Store(&handle)
}

func (r rig) readBlob(repository *Repository) error {
	stream := repository.Blob(r.t.Context(), digestOf(r.blob), int64(len(r.blob)))
	defer stream.Close()
	data, err := io.ReadAll(stream)
	if err == nil && !bytes.Equal(data, r.blob) {
		r.t.Error("the blob came back changed")
	}
	return err
}

func expectRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if !errors.As(err, new(*RefusedError)) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal with %q", err, words)
	}
}

func TestALoginOpensAPrivateImageAndOutlastsItsToken(t *testing.T) {
	r := newRig(t)
	repository := r.open(registrytest.Private+"app", Login{registrytest.Username, registrytest.Password})
	digest, err := repository.Resolve(t.Context(), "1")
	must(t, err)
	r.ExpireTokens()
	image, err := repository.Image(t.Context(), digest)
	must(t, errors.Join(err, r.readBlob(repository)))
	if digest != registrytest.Digest(t, r.image) || image.Config.Env[0] != "A=1" || len(image.Layers) != 1 {
		t.Errorf("got %s: %+v", digest, image)
	}

	_, err = r.open(registrytest.Private+"app", Login{}).Image(t.Context(), digest)
	expectRefusal(t, err, "needs a login")
	_, err = r.open(registrytest.Private+"app", Login{registrytest.Username, "wrong"}).Resolve(t.Context(), "1")
	expectRefusal(t, err, `refused the login of "reader"`)
	_, err = repository.Resolve(t.Context(), "absent")
	expectRefusal(t, err, "no such image")
}

func TestAnIndexGivesThisPlatformOrSaysWhichItHas(t *testing.T) {
	r := newRig(t)
	foreign, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "s390x"})
	must(t, err)
	other := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: foreign, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "s390x"}}})
	both := mutate.AppendManifests(other, mutate.IndexAddendum{Add: r.image, Descriptor: v1.Descriptor{Platform: &hostPlatform}})
	r.Push("app:other", other)
	r.Push("app:both", both)
	repository := r.open("app", Login{})
	if image, err := repository.Image(t.Context(), registrytest.Digest(t, both)); err != nil || len(image.Layers) != 1 {
		t.Errorf("got %+v, %v", image, err)
	}
	for _, digest := range []string{registrytest.Digest(t, other), registrytest.Digest(t, foreign)} {
		_, err = repository.Image(t.Context(), digest)
		expectRefusal(t, err, `"linux/s390x", and this fleet runs linux/`)
	}
}

func TestABusyRegistryIsAskedAgainWhenItSaysTo(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	var limited time.Time
	r.intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		switch calls.Add(1) {
		case 1:
			w.WriteHeader(http.StatusBadGateway)
		case 2:
			limited = time.Now()
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			if time.Since(limited) < time.Second {
				t.Error("Retry-After was not heeded")
			}
			return false
		}
		return true
	})
	must(t, r.readBlob(r.open("app", Login{})))

	r.intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	if busy, ok := errors.AsType[*BusyError](r.readBlob(r.open("app", Login{}))); !ok || busy.RetryAfter != time.Hour {
		t.Errorf("a long pause gave %v", busy)
	}
}

func TestABlobIsResumedAndCheckedAgainstItsDigest(t *testing.T) {
	r := newRig(t)
	for _, servesRanges := range []bool{true, false} {
		var cut atomic.Bool
		r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
			if first := cut.CompareAndSwap(false, true); first {
				_, _ = w.Write(r.blob[:100<<10])
				panic(http.ErrAbortHandler)
			}
			if !servesRanges {
				request.Header.Del("Range")
			}
			http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(r.blob))
			return true
		})
		must(t, r.readBlob(r.open("app", Login{})))
	}
	r.intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		_, _ = w.Write(make([]byte, len(r.blob)))
		return true
	})
	expectRefusal(t, r.readBlob(r.open("app", Login{})), "does not match")
}

func TestRedirectsAndTokenServersObeyTheAddressRules(t *testing.T) {
	r := newRig(t)
	var visits atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		visits.Add(1)
		if request.URL.Path == "/token" {
			r.Serve(w, request)
			return
		}
		if request.Header.Get("Authorization") != "" {
			t.Error("the registry's token followed a redirect")
		}
		_, _ = w.Write(r.blob)
	}))
	defer elsewhere.Close()
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		redirects := strings.Contains(request.URL.Path, "/blobs/") && request.Header.Get("Authorization") != ""
		if redirects {
			http.Redirect(w, request, elsewhere.URL+"/blob", http.StatusTemporaryRedirect)
		}
		return redirects
	})
	expectRefusal(t, r.readBlob(r.open("app", Login{})), "has not allowed")
	r.Realm.Store(new(elsewhere.URL + "/token"))
	_, err := r.open("app", Login{}).Resolve(t.Context(), "1")
	expectRefusal(t, err, "has not allowed")
	if visits.Load() != 0 {
		t.Error("the other server was reached")
	}
	must(t, r.readBlob(r.open("app", Login{}, netip.MustParsePrefix("127.0.0.0/8"))))
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for address, allowed := range map[string]bool{
		"https://tokens.example.com/": true, "http://localhost:5000/": true, "http://[::1]/": true,
		"http://tokens.example.com/": false, "http://localhost.example.com/": false, "ftp://localhost/": false,
	} {
		if err := checkScheme(httptest.NewRequest(http.MethodGet, address, nil)); (err == nil) != allowed {
			t.Errorf("%s gave %v", address, err)
		}
	}
}
