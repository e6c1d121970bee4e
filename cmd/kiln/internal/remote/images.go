package remote

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/sandbox/image/layer"
)

// Images makes images for the whole fleet.
type Images struct {
	Term *term.Terminal
	Kiln *client.Client
	Log  *slog.Logger
	// ShareIfAllowed shares an image with every tenant, if the key may do that.
	ShareIfAllowed bool
}

// Build runs a build with its log on stderr, and returns the image. Ctrl-C cancels the build.
func (m Images) Build(ctx context.Context, build jobs.Build) (jobs.Image, error) {
	queued, err := m.submit(ctx, build)
	if err != nil {
		return jobs.Image{}, err
	}
	result, err := follow(ctx, m.Kiln, queued.ID, m.show)
	if err := cancelIfInterrupted(ctx, m.Kiln, queued.ID, err); err != nil {
		return jobs.Image{}, err
	}
	if result.Status != jobs.StatusOK {
		return jobs.Image{}, fmt.Errorf("the build %s ended as %s: %s", result.ID, result.Status, result.Message)
	}
	return m.Kiln.Image(ctx, result.Image)
}

func (m Images) submit(ctx context.Context, build jobs.Build) (jobs.Result, error) {
	ctx, cancel := SubmitContext(ctx)
	defer cancel()
	if m.ShareIfAllowed && !build.Shared {
		shared := build
		shared.Shared = true
		if queued, err := m.Kiln.BuildImage(ctx, shared); !refuses(err, "shared") {
			return queued, err
		}
	}
	return m.Kiln.BuildImage(ctx, build)
}

func refuses(err error, field string) bool {
	refusal, ok := errors.AsType[*jobs.Problem](err)
	return ok && refusal.Field == field
}

// show puts the log on stderr, since stdout is for the image.
func (m Images) show(event jobs.Event) error {
	if event.Type == jobs.EventStdout {
		event.Type = jobs.EventStderr
	}
	return m.Term.ShowEvent(event)
}

// Add gives the fleet an image. A worker pulls one from a registry if it can. Any other is read here, and uploaded.
func (m Images) Add(ctx context.Context, build jobs.Build, source image.Source) (jobs.Image, error) {
	if ref, inRegistry := source.Reference(); inRegistry {
		// In a Dockerfile, a bare name would mean one of kiln's own images first.
		if jobs.IsImageName(ref) {
			ref += ":latest"
		}
		pulled := build
		var err error
		pulled.Dockerfile, _, err = image.Recipe{From: ref, Env: source.Env}.Dockerfile("")
		if err != nil {
			return jobs.Image{}, err
		}
		added, err := m.Build(ctx, pulled)
		if !refuses(err, "dockerfile.from") && !refuses(err, "dockerfile") {
			return added, err
		}
		m.Term.Notef("The fleet cannot pull it (%s), so it is pulled here and uploaded.", term.Printable(strings.TrimPrefix(err.Error(), "dockerfile.from: ")))
	}
	config, err := image.ReadSource(ctx, source, m.Log, func(walk func(layer.Visitor) error) error {
		parts, err := m.Upload(ctx, walk)
		build.Layers = append(build.Layers, parts)
		return err
	})
	if err != nil {
		return jobs.Image{}, err
	}
	build.Config = jobs.ImageConfig(config)
	return m.Build(ctx, build)
}

// HasAny says whether the fleet has an image with one of those names, and not only a worker's host. An error counts as no.
func (m Images) HasAny(ctx context.Context, names ...string) bool {
	images, _ := m.Kiln.Images(ctx)
	return slices.ContainsFunc(images, func(each jobs.Image) bool { return each.Digest != "" && slices.Contains(names, each.Name) })
}

// Upload stores the files that walk visits as the parts of a gzipped tar. The same files give the same parts, which are not sent again.
func (m Images) Upload(ctx context.Context, walk func(layer.Visitor) error) ([]jobs.Content, error) {
	reader, writer := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		zipped, _ := gzip.NewWriterLevel(writer, gzip.BestSpeed) // The level is valid.
		archive := tar.NewWriter(zipped)
		err := walk(layer.CopyTo(archive))
		if err == nil {
			err = errors.Join(archive.Close(), zipped.Close())
		}
		_ = writer.CloseWithError(err)
	}()
	parts, err := m.Kiln.PutParts(ctx, reader)
	_ = reader.Close()
	<-written
	return parts, err
}
