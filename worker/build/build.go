// Package build makes an image from a Dockerfile, or from layers, as a job.
//
// Each RUN gets a new sandbox, and what it changes becomes a shared layer. COPY, ADD and WORKDIR write their layers
// directly from other layers. So nothing of a build is run, or unpacked, on the host.
package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/store"
	"example.com/kiln/worker/layercache"
	"example.com/kiln/worker/pull"
	"example.com/kiln/worker/runner"
)

// Task is one attempt at a build.
type Task struct {
	Claim  *store.Claim
	Worker string
	Layers *layercache.Cache
}

// builder is the state of a build while it runs.
type builder struct {
	Task
	spec      store.BuildSpec
	sandboxes *runner.BuildSandboxes
	// opened has every layer that the build has made or read, which stay on disk until it ends.
	opened layercache.Layers
	// bases and context are read when they are first needed.
	bases   map[string]image
	context *layercache.Layer
}

// image is a finished image or stage, or one so far.
type image struct {
	layers layercache.Layers
	config jobs.ImageConfig
}

// Run builds the image, and gives it its name. It is a runner.Task's Build.
func (t Task) Run(ctx context.Context, sandboxes *runner.BuildSandboxes) error {
	spec, err := t.Claim.Build()
	if err != nil {
		return err
	}
	b := &builder{Task: t, spec: spec, sandboxes: sandboxes, bases: map[string]image{}}
	defer func() { b.opened.Close() }()
	build, origin := b.fromLayers, "uploaded"
	if spec.Build.Dockerfile != "" {
		build, origin = b.fromDockerfile, b.origin()
	}
	built, err := build(ctx)
	if err == nil {
		err = b.publish(ctx, built, origin)
	}
	return asFault(err)
}

// failed returns the error of a build that is itself at fault.
func failed(format string, args ...any) error {
	return &layer.InvalidError{Reason: fmt.Sprintf(format, args...)}
}

// asFault turns what is the build's own doing into its status. It returns other errors unchanged.
func asFault(err error) error {
	sentence := func() string { return strings.ToUpper(err.Error()[:1]) + err.Error()[1:] + "." }
	if failure, ok := errors.AsType[*pull.Failure](err); ok {
		return runner.Fault(failure.Status, sentence())
	}
	if errors.As(err, new(*layer.InvalidError)) {
		return runner.Fault(jobs.StatusSetupError, sentence())
	}
	return err
}

func (b *builder) origin() string {
	var bases []string
	for _, base := range b.spec.Bases {
		bases = append(bases, base.Image)
	}
	if len(bases) == 0 {
		return "built from scratch"
	}
	slices.Sort(bases)
	return "built on " + strings.Join(bases, ", ")
}

// keep holds a layer until the build ends.
func (b *builder) keep(l layercache.Layer, err error) (layercache.Layer, error) {
	if err == nil {
		b.opened = append(b.opened, l)
	}
	return l, err
}

// persist repeats a call through an outage of a registry or the bucket, which is not the build's time.
func (b *builder) persist(ctx context.Context, call func() error) error {
	noted := false
	return b.sandboxes.Uncounted(func() error {
		return pull.Retry(ctx, call, func(err error) bool {
			if !noted {
				b.sandboxes.Logf("kiln: %v; trying again", err)
			}
			noted = true
			return false
		})
	})
}

func (b *builder) fromLayers(ctx context.Context) (image, error) {
	built, budget := image{config: b.spec.Build.Config}, b.Layers.NewBudget()
	for i, parts := range b.spec.Build.Layers {
		b.sandboxes.Logf("Layer %d of %d", i+1, len(b.spec.Build.Layers))
		converted, err := b.keep(b.Layers.Write(budget, func(builder *layer.Builder) error {
			return layer.ReadArchive(ctx, b.read(ctx, parts), builder.AddOCI)
		}))
		if err != nil {
			return image{}, fmt.Errorf("layer %d: %w", i+1, err)
		}
		built.layers = append(built.layers, converted)
	}
	return built, nil
}

// read returns the bytes of parts, of which one at a time is in memory.
func (b *builder) read(ctx context.Context, parts []jobs.Content) io.Reader {
	return &partsReader{parts: parts, load: func(part jobs.Content) ([]byte, error) { return b.sandboxes.Bytes(ctx, part) }}
}

type partsReader struct {
	parts   []jobs.Content
	load    func(jobs.Content) ([]byte, error)
	current bytes.Reader
}

func (r *partsReader) Read(buffer []byte) (int, error) {
	for r.current.Len() == 0 && len(r.parts) > 0 {
		data, err := r.load(r.parts[0])
		if err != nil {
			return 0, err
		}
		r.current.Reset(data)
		r.parts = r.parts[1:]
	}
	return r.current.Read(buffer)
}

// base returns an image that the Dockerfile names.
func (b *builder) base(ctx context.Context, name string) (image, error) {
	base, known := b.bases[name]
	if known {
		return base, nil
	}
	source := b.spec.Bases[name]
	if source.ID == "" {
		b.sandboxes.Logf("(%s is this worker's own image; give it a tag to take a registry's)", name)
	}
	err := b.persist(ctx, func() error {
		if source.ID == "" {
			own, env, err := b.Layers.OfHostImage(ctx, source.Image)
			base = image{layers: layercache.Layers{own}, config: jobs.ImageConfig{Env: env}}
			return err
		}
		stored, err := b.Layers.Store.Image(ctx, source.ID)
		if err != nil {
			return err
		}
		base.config = stored.Manifest.ImageConfig
		base.layers, err = b.Layers.Pull(ctx, stored, &pull.Progress{})
		return err
	})
	if err != nil {
		return image{}, fmt.Errorf("the image %s cannot be pulled: %w", source.Image, err)
	}
	b.bases[name], b.opened = base, append(b.opened, base.layers...)
	return base, nil
}

// publish puts all the image's layers in the bucket, and then names it.
func (b *builder) publish(ctx context.Context, built image, origin string) error {
	if len(built.layers) == 0 {
		return failed("the image has no files")
	}
	manifest := store.ImageManifest{ImageConfig: built.config}
	for _, each := range built.layers {
		manifest.Layers = append(manifest.Layers, store.ImageLayer{Digest: each.Digest, Size: each.Size()})
	}
	text, err := json.Marshal(manifest, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	manifest.Origin = origin
	name, digest, tenant := b.spec.Build.Name, jobs.Digest(text), b.Claim.TenantID
	record := store.Image{ID: store.ImageID(tenant, name, digest), Tenant: tenant, Source: name, Digest: digest, Manifest: manifest, Shared: b.spec.Build.Shared}
	err = b.persist(ctx, func() error {
		for _, each := range built.layers {
			if err := b.Layers.Share(ctx, each); err != nil {
				return err
			}
		}
		err := b.Layers.Store.AddBuiltImage(ctx, b.Worker, b.Claim.Lease, record)
		switch {
		case errors.Is(err, store.ErrTooManyImages):
			return failed("%v", err)
		case errors.Is(err, store.ErrNotFound):
			return &pull.Failure{Status: jobs.StatusCancelled, Cause: errors.New("the build was cancelled")}
		}
		return err
	})
	if err == nil {
		b.sandboxes.SetImage(name + "@" + digest)
		b.sandboxes.Logf("Built %s@%s", name, digest)
	}
	return err
}
