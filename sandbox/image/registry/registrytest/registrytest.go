// Package registrytest runs an OCI registry on loopback, with a token server, for tests.
package registrytest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
)

// The one login. It alone may pull from the repositories beneath Private.
const (
	Username = "reader"
	Password = "open sesame"
	Private  = "private/"
)

// Registry is go-containerregistry's registry, behind token auth. Like that, it serves any blob from any repository.
type Registry struct {
	// Host is its address, as a reference names it.
	Host string
	// CertFile has its certificate, if it has TLS.
	CertFile string
	// Realm is the URL of the token server that it names. The default is its own.
	Realm atomic.Pointer[string]
	// Intercept, if set, sees each request first, and says whether it has answered.
	Intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]

	t       testing.TB
	storage http.Handler
	// tokens maps each to the scope that it grants, and downloads counts the GETs of each blob.
	tokens, downloads sync.Map
	dropped           atomic.Int64
}

// Start returns a registry that lasts until the test ends.
func Start(t testing.TB, withTLS bool) *Registry {
	t.Helper()
	r := &Registry{t: t, storage: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	server := httptest.NewUnstartedServer(r)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	r.Host = server.Listener.Addr().String()
	if !withTLS {
		server.Start()
		return r
	}
	server.StartTLS()
	r.CertFile = filepath.Join(t.TempDir(), "registry.pem")
	r.check(os.WriteFile(r.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
	return r
}

func (r *Registry) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if intercept := r.Intercept.Load(); intercept != nil && (*intercept)(w, request) {
		return
	}
	r.Serve(w, request)
}

// Fail drops every request, as in an outage, until restore is called.
func (r *Registry) Fail() (restore func()) {
	r.Intercept.Store(new(func(http.ResponseWriter, *http.Request) bool {
		r.dropped.Add(1)
		panic(http.ErrAbortHandler)
	}))
	return func() { r.Intercept.Store(nil) }
}

// Dropped counts the requests that Fail has dropped.
func (r *Registry) Dropped() int64 { return r.dropped.Load() }

// Serve answers a request without Intercept.
func (r *Registry) Serve(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/token" {
		r.serveToken(w, request)
		return
	}
	repository, _, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/v2/"), "/manifests/")
	repository, digest, isBlob := strings.Cut(repository, "/blobs/")
	scope, known := r.tokens.Load(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))
	if !known || repository != "" && scope != "repository:"+repository+":pull" {
		realm := "http://" + request.Host + "/token"
		if request.TLS != nil {
			realm = "https://" + request.Host + "/token"
		}
		if other := r.Realm.Load(); other != nil {
			realm = *other
		}
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm=%q,service="test"`, realm))
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if isBlob && request.Method == http.MethodGet && request.Header.Get("Range") == "" {
		r.counter(digest).Add(1)
	}
	r.storage.ServeHTTP(w, request)
}

// serveToken gives an anonymous user a token that grants nothing private, as real registries do.
func (r *Registry) serveToken(w http.ResponseWriter, request *http.Request) {
	scope := request.URL.Query().Get("scope")
	username, password, given := request.BasicAuth()
	if given && (username != Username || password != Password) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if !given && strings.HasPrefix(scope, "repository:"+Private) {
		scope = ""
	}
	token := rand.Text()
	r.tokens.Store(token, scope)
	_ = json.NewEncoder(w).Encode(map[string]string{"token": token})
}

// ExpireTokens makes every token so far invalid.
func (r *Registry) ExpireTokens() { r.tokens.Clear() }

func (r *Registry) counter(digest string) *atomic.Int64 {
	counter, _ := r.downloads.LoadOrStore(digest, new(atomic.Int64))
	return counter.(*atomic.Int64)
}

// Downloads returns how often a layer has been fetched from its start.
func (r *Registry) Downloads(layer v1.Layer) int { return int(r.counter(Digest(r.t, layer)).Load()) }

// Digest returns that of a layer, an image or an index.
func Digest(t testing.TB, of interface{ Digest() (v1.Hash, error) }) string {
	t.Helper()
	digest, err := of.Digest()
	if err != nil {
		t.Fatal(err)
	}
	return digest.String()
}

// RoundTrip reaches the storage directly, for pushing.
func (r *Registry) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	if request.Body == nil {
		request.Body = http.NoBody
	}
	r.storage.ServeHTTP(recorder, request)
	response := recorder.Result()
	response.Request = request
	return response, nil
}

// Push stores an image or an index under PATH:TAG, and returns its reference.
func (r *Registry) Push(path string, pushed remote.Taggable) string {
	r.t.Helper()
	ref, err := name.ParseReference(r.Host + "/" + path)
	r.check(err)
	r.check(remote.Push(ref, pushed, remote.WithTransport(r)))
	return r.Host + "/" + path
}

// gzipped is a layer that is compressed and hashed only once.
type gzipped struct {
	v1.Layer
	diffID v1.Hash
}

func (l gzipped) DiffID() (v1.Hash, error) { return l.diffID, nil }

// Layer returns a gzipped layer of a tar.
func Layer(t testing.TB, packed []byte) v1.Layer {
	t.Helper()
	var compressed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed) // The level is valid.
	_, _ = zipper.Write(packed)                                   // It is only memory.
	diffID, _, err := v1.SHA256(bytes.NewReader(packed))
	if err := errors.Join(err, zipper.Close()); err != nil {
		t.Fatal(err)
	}
	return gzipped{static.NewLayer(compressed.Bytes(), types.DockerLayer), diffID}
}

// Image returns an image for this host's platform.
func Image(t testing.TB, config v1.Config, layers ...v1.Layer) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err == nil {
		image, err = mutate.AppendLayers(image, layers...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return image
}
