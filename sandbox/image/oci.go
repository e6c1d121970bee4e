package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// layoutMarker is the file that makes a directory an OCI layout.
const layoutMarker = "oci-layout"

var hostPlatform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// pull reads an image from a registry, with the credentials that docker or podman would use.
func (l *loader) pull(ctx context.Context, reference string) (Info, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return Info{}, invalid("there is no such file, and it is not the name of an image in a registry")
	}
	found, err := remote.Get(ref, remote.WithContext(ctx), remote.WithPlatform(hostPlatform), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return Info{}, err
	}
	image, err := found.Image()
	if err != nil {
		return Info{}, err
	}
	env, err := l.loadImage(image)
	return Info{Source: ref.Context().Digest(found.Digest.String()).Name(), Env: env}, err
}

// loadSaved reads what `docker save` wrote.
func (l *loader) loadSaved(file, tag string) (env []string, err error) {
	open := func() (io.ReadCloser, error) { return openArchive(file) }
	var wanted *name.Tag
	if tag != "" {
		parsed, err := name.NewTag(tag)
		if err != nil {
			return nil, err
		}
		wanted = &parsed
	} else if manifest, err := tarball.LoadManifest(open); err == nil && len(manifest) > 1 {
		var tags []string
		for _, saved := range manifest {
			tags = append(tags, saved.RepoTags...)
		}
		return nil, ambiguous(tags)
	}
	image, err := tarball.Image(open, wanted)
	if err != nil {
		return nil, err
	}
	return l.loadImage(image)
}

func ambiguous(tags []string) error {
	return invalid("it holds several images; pick one by its tag: %q", tags)
}

func (l *loader) loadLayout(dir, tag string) (env []string, err error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	image, err := pickImage(index, tag, 0)
	if err != nil {
		return nil, err
	}
	return l.loadImage(image)
}

// pickImage finds the one image for this host in an index, with the tag if one is given.
func pickImage(index v1.ImageIndex, tag string, depth int) (v1.Image, error) {
	const maxDepth = 4
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	var fitting []v1.Descriptor
	var tags []string
	known := map[v1.Hash]bool{}
	for _, entry := range manifest.Manifests {
		entryTag := entry.Annotations["org.opencontainers.image.ref.name"]
		if !known[entry.Digest] && (tag == "" || tag == entryTag) && (entry.Platform == nil || entry.Platform.Satisfies(hostPlatform)) {
			known[entry.Digest] = true
			fitting, tags = append(fitting, entry), append(tags, entryTag)
		}
	}
	switch {
	case len(fitting) == 0 && tag != "":
		return nil, invalid("it holds no image tagged %q for %s", tag, hostPlatform)
	case len(fitting) == 0 || depth > maxDepth:
		return nil, invalid("it holds no image for %s", hostPlatform)
	case len(slices.Compact(slices.Clone(tags))) > 1:
		return nil, ambiguous(tags)
	case !fitting[0].MediaType.IsIndex():
		return index.Image(fitting[0].Digest)
	}
	inner, err := index.ImageIndex(fitting[0].Digest)
	if err != nil {
		return nil, err
	}
	return pickImage(inner, "", depth+1)
}

// loadImage applies an image's layers in order, and returns its environment.
func (l *loader) loadImage(image v1.Image) (env []string, err error) {
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	if config.OS != "" && config.OS != hostPlatform.OS || config.Architecture != "" && config.Architecture != hostPlatform.Architecture {
		return nil, fmt.Errorf("the image is for %q, and this host is %s", config.OS+"/"+config.Architecture, hostPlatform)
	}
	layers, err := image.Layers()
	if err != nil {
		return nil, err
	}
	if len(layers) != len(config.RootFS.DiffIDs) {
		return nil, fmt.Errorf("the image has %d layers, and its configuration lists %d", len(layers), len(config.RootFS.DiffIDs))
	}
	for i, layer := range layers {
		l.log.Info("unpacking", "layer", fmt.Sprintf("%d/%d", i+1, len(layers)))
		if err := l.applyLayer(layer, config.RootFS.DiffIDs[i]); err != nil {
			return nil, fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	l.config = Config{User: config.Config.User, Workdir: config.Config.WorkingDir, Shell: config.Config.Shell}
	// A bare NAME means to unset it, and it is not set.
	return slices.DeleteFunc(slices.Clone(config.Config.Env), func(setting string) bool { return !envPattern.MatchString(setting) }), nil
}

func (l *loader) applyLayer(layer v1.Layer, digest v1.Hash) error {
	stream, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer stream.Close()
	hash := sha256.New()
	if err := l.put(true, walkTar(io.TeeReader(stream, hash))); err != nil {
		return err
	}
	if _, err := io.Copy(hash, stream); err != nil {
		return err
	}
	if fmt.Sprintf("sha256:%x", hash.Sum(nil)) != digest.String() {
		return errors.New("its content does not match its digest")
	}
	return nil
}
