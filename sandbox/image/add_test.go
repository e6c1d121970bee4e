package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"example.com/kiln/sandbox"
)

func imageOf(t *testing.T, arch string, layers ...[]string) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/app/bin", "UNSET", "MODE=test"}},
	})
	must(t, err)
	for _, entries := range layers {
		data := tarOf(t, entries...)
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil })
		must(t, err)
		image, err = mutate.AppendLayers(image, layer)
		must(t, err)
	}
	return image
}

func sampleImage(t *testing.T) v1.Image {
	t.Helper()
	return imageOf(t, hostPlatform.Architecture, []string{"app/", "app/kept=1", "app/gone=2"}, []string{"app/.wh.gone", "app/new=3"})
}

func checkSample(t *testing.T, image sandbox.Image) {
	t.Helper()
	if diff := cmp.Diff([]string{"app/kept=1", "app/new=3"}, listing(t, image, "app")); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"PATH=/app/bin", "MODE=test"}, image.Env); diff != "" {
		t.Error(diff)
	}
}

// platformIndex has the sample for this host, after an image for another.
func platformIndex(t *testing.T) v1.ImageIndex {
	t.Helper()
	return mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: imageOf(t, "s390x", []string{"app/other"}), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "s390x"}}},
		mutate.IndexAddendum{Add: sampleImage(t), Descriptor: v1.Descriptor{Platform: &hostPlatform}},
	)
}

func TestAddFromRegistry(t *testing.T) {
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "reader" || password != "letmein" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	ref, err := name.ParseReference(host + "/team/app:1")
	must(t, err)
	index := platformIndex(t)
	must(t, remote.WriteIndex(ref, index, remote.WithAuth(&authn.Basic{Username: "reader", Password: "letmein"})))

	store, config := openStore(t, t.TempDir()), t.TempDir()
	t.Setenv("DOCKER_CONFIG", config)
	must(t, os.WriteFile(filepath.Join(config, "config.json"), []byte("{}"), 0o600))
	_, err = store.Add(t.Context(), "app", Source{Ref: ref.String()})
	wantError(t, err, "401")

	login := fmt.Sprintf(`{"auths": {%q: {"username": "reader", "password": "letmein"}}}`, host)
	must(t, os.WriteFile(filepath.Join(config, "config.json"), []byte(login), 0o600))
	byTag := add(t, store, Source{Ref: ref.String()})
	checkSample(t, byTag)

	digest, err := index.Digest()
	must(t, err)
	info, err := store.Describe("app")
	must(t, err)
	if want := host + "/team/app@" + digest.String(); info.Source != want {
		t.Errorf("the source is %s, want %s", info.Source, want)
	}
	if pinned := add(t, openStore(t, t.TempDir()), Source{Ref: "docker://" + info.Source}); pinned.Digest != byTag.Digest {
		t.Errorf("the same image gave %s, then %s", byTag.Digest, pinned.Digest)
	}
}

func TestAddFromLayout(t *testing.T) {
	dir := t.TempDir()
	path, err := layout.Write(dir, empty.Index)
	must(t, err)
	tagged := func(tag string) layout.Option {
		return layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})
	}
	must(t, path.AppendIndex(platformIndex(t), tagged("new")))
	store := openStore(t, t.TempDir())
	checkSample(t, add(t, store, Source{Ref: dir}))

	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	must(t, archive.AddFS(os.DirFS(dir)))
	must(t, archive.Close())
	checkSample(t, add(t, store, Source{Ref: writeTemp(t, packed.Bytes())}))

	must(t, path.AppendImage(imageOf(t, "s390x", []string{"app/old"}), tagged("old")))
	checkSample(t, add(t, store, Source{Ref: dir, Tag: "new"}))
	for tag, words := range map[string]string{"": `["new" "old"]`, "old": "linux/s390x", "other": `no image tagged "other"`} {
		_, err = store.Add(t.Context(), "app", Source{Ref: dir, Tag: tag})
		wantError(t, err, words)
	}
}

func TestAddChecksLayerDigests(t *testing.T) {
	dir, image := t.TempDir(), sampleImage(t)
	_, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: image}))
	must(t, err)
	manifest, err := image.Manifest()
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "blobs/sha256", manifest.Layers[1].Digest.Hex), gzipped(t, tarOf(t, "app/forged")), 0o600))
	_, err = openStore(t, t.TempDir()).Add(t.Context(), "app", Source{Ref: dir})
	wantError(t, err, "layer 2: its content does not match")
}

func gzipped(t *testing.T, data []byte) []byte {
	t.Helper()
	var buffer bytes.Buffer
	zipper := gzip.NewWriter(&buffer)
	_, err := zipper.Write(data)
	must(t, err)
	must(t, zipper.Close())
	return buffer.Bytes()
}

func saved(t *testing.T, images map[name.Reference]v1.Image) []byte {
	t.Helper()
	var buffer bytes.Buffer
	must(t, tarball.MultiRefWrite(images, &buffer))
	return buffer.Bytes()
}

func TestAddFromDockerSave(t *testing.T) {
	store := openStore(t, t.TempDir())
	images := map[name.Reference]v1.Image{name.MustParseReference("app:1"): sampleImage(t)}
	checkSample(t, add(t, store, Source{Ref: writeTemp(t, saved(t, images))}))
	checkSample(t, add(t, store, Source{Ref: writeTemp(t, gzipped(t, saved(t, images)))}))

	images[name.MustParseReference("app:0")] = imageOf(t, "", []string{"app/old"})
	both := writeTemp(t, saved(t, images))
	checkSample(t, add(t, store, Source{Ref: both, Tag: "app:1"}))
	_, err := store.Add(t.Context(), "app", Source{Ref: both})
	wantError(t, err, "several images")
}

func TestAddFromDirectory(t *testing.T) {
	dir := t.TempDir()
	must(t, extract(t.Context(), dir, false, walkTar(bytes.NewReader(tarOf(t,
		"app/a=1", "app/b=>app/a", "app/c->/etc/passwd", "app/.wh.plain=2", "work/notes=3")))))
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(dir, link))

	// The store lies inside the source.
	image := add(t, openStore(t, filepath.Join(dir, "app/store")), Source{Ref: link, Env: []string{"A=1", "B=2", "A=3"}})
	if diff := cmp.Diff([]string{"app/.wh.plain=2", "app/a=1", "app/b=>app/a", "app/c->/etc/passwd"}, listing(t, image, "app")); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"A=3", "B=2"}, image.Env); diff != "" {
		t.Error(diff)
	}
	if _, err := os.Stat(filepath.Join(dir, "work/notes")); err != nil {
		t.Errorf("the source was changed: %v", err)
	}
}

func TestAddRefusesBadInput(t *testing.T) {
	store, good := openStore(t, t.TempDir()), writeTemp(t, tarOf(t, "app/a=1"))
	before := add(t, store, Source{Ref: good})
	for words, source := range map[string]Source{
		"no such file":      {Ref: "./absent"},
		"not the name of":   {Ref: "Not A Reference"},
		"read tar":          {Ref: writeTemp(t, bytes.Repeat([]byte("text"), 500))},
		"unexpected EOF":    {Ref: writeTemp(t, tarOf(t, "a="+strings.Repeat("x", 5000))[:2000])},
		"has no files":      {Ref: t.TempDir()},
		"is not NAME=value": {Ref: good, Env: []string{"A"}},
	} {
		_, err := store.Add(t.Context(), "app", source)
		wantError(t, err, words)
	}
	for _, name := range []string{"", "../up", "a/b", "Upper", ".catalog"} {
		_, err := store.Add(t.Context(), name, Source{Ref: good})
		wantError(t, err, "not an image name")
	}
	if info, err := store.Describe("app"); err != nil || info.Digest != before.Digest || len(store.entries(stageDir)) > 0 {
		t.Errorf("the failures left %+v, %v and stages %v", info, err, store.entries(stageDir))
	}
}
