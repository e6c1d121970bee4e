package registry

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// maxManifestBytes is what the distribution spec asks clients to take. A configuration holds the image's whole history.
	maxManifestBytes, maxConfigBytes = 4 << 20, 16 << 20
	maxIndexDepth                    = 4
	maxListedPlatforms               = 8
)

var (
	hostPlatform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

	acceptManifests = http.Header{"Accept": {strings.Join([]string{
		string(types.OCIImageIndex), string(types.OCIManifestSchema1), string(types.DockerManifestList), string(types.DockerManifestSchema2),
	}, ", ")}}

	isDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`).MatchString
)

// Resolve returns the digest that a tag has now.
func (r *Repository) Resolve(ctx context.Context, tag string) (string, error) {
	// Registries do not count a HEAD against their limits on pulls.
	response, err := r.request(ctx, http.MethodHead, "/manifests/"+tag, acceptManifests)
	if err != nil {
		return "", err
	}
	_ = response.Body.Close()
	if digest := response.Header.Get("Docker-Content-Digest"); isDigest(digest) {
		return digest, nil
	}
	data, err := r.read(ctx, "/manifests/"+tag, maxManifestBytes)
	return digestOf(data), err
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func (r *Repository) read(ctx context.Context, path string, maxBytes int64) ([]byte, error) {
	response, err := r.request(ctx, http.MethodGet, path, acceptManifests)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxBytes+1))
	if int64(len(data)) > maxBytes {
		return nil, refused("its manifest or configuration is larger than the maximum of %d MiB", maxBytes>>20)
	}
	return data, err
}

// readJSON reads a manifest or a blob by its digest, and checks it against that.
func (r *Repository) readJSON(ctx context.Context, kind, digest string, maxBytes int64, value any) error {
	if !isDigest(digest) {
		return refused("its manifest has a digest that is not SHA-256")
	}
	data, err := r.read(ctx, "/"+kind+"/"+digest, maxBytes)
	switch {
	case err != nil:
		return err
	case digestOf(data) != digest:
		return refused("what the registry has under %s does not match that digest", digest)
	case json.Unmarshal(data, value) != nil:
		return refused("%s is not an image's manifest or configuration", digest)
	}
	return nil
}

// Image is an image for this host's platform.
type Image struct {
	Config v1.Config
	Layers []v1.Descriptor
}

// Image reads the image with a digest. From an index it takes the one for this host's platform.
func (r *Repository) Image(ctx context.Context, digest string) (Image, error) {
	for range maxIndexDepth {
		var manifest struct {
			v1.Manifest
			Manifests []v1.Descriptor `json:"manifests"`
		}
		err := r.readJSON(ctx, "manifests", digest, maxManifestBytes, &manifest)
		if err != nil {
			return Image{}, err
		}
		if manifest.Manifests == nil {
			return r.readImage(ctx, manifest.Manifest)
		}
		digest, err = pickPlatform(manifest.Manifests)
		if err != nil {
			return Image{}, err
		}
	}
	return Image{}, refused("its indexes are nested too deep")
}

func pickPlatform(entries []v1.Descriptor) (string, error) {
	var others []string
	for _, entry := range entries {
		if entry.Platform == nil || entry.Platform.Satisfies(hostPlatform) {
			return entry.Digest.String(), nil
		}
		// Attestations have the platform unknown/unknown.
		if name := entry.Platform.String(); entry.Platform.OS != "unknown" && len(others) < maxListedPlatforms && !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	return "", wrongPlatform(strings.Join(others, ", "))
}

func wrongPlatform(has string) error {
	return refused("it is for the platform %.200q, and this fleet runs %s", has, hostPlatform)
}

func (r *Repository) readImage(ctx context.Context, manifest v1.Manifest) (Image, error) {
	if kind := manifest.Config.MediaType; !kind.IsConfig() {
		return Image{}, refused("it is not a container image: its configuration has the type %.100q", kind)
	}
	var config v1.ConfigFile
	if err := r.readJSON(ctx, "blobs", manifest.Config.Digest.String(), maxConfigBytes, &config); err != nil {
		return Image{}, err
	}
	if config.OS != "" && config.OS != hostPlatform.OS || config.Architecture != "" && config.Architecture != hostPlatform.Architecture {
		return Image{}, wrongPlatform(config.OS + "/" + config.Architecture)
	}
	for _, layer := range manifest.Layers {
		if !isDigest(layer.Digest.String()) || layer.Size < 0 || !layer.MediaType.IsDistributable() || strings.HasSuffix(string(layer.MediaType), "+encrypted") {
			return Image{}, refused("it has a layer that is foreign, encrypted or malformed, of the type %.100q", layer.MediaType)
		}
	}
	return Image{Config: config.Config, Layers: manifest.Layers}, nil
}

// explainMissingLayer returns other errors unchanged.
func explainMissingLayer(err error, digest string) error {
	if errors.Is(err, errMissing) {
		return refused("the registry lacks its layer %s", digest)
	}
	return err
}
