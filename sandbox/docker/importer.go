package docker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"
	"golang.org/x/sync/singleflight"

	"example.com/kiln/sandbox"
)

// imageLabel is on every imported image.
const imageLabel = "kiln.image"

// imageLifetime is the age at which an image that no container uses is removed.
const imageLifetime = 7 * 24 * time.Hour

// importer gives the daemon its own copy of an image, with the agent in it, so
// that a container needs no mount from the host. The daemon keeps once each layer that images share.
type importer struct {
	client    *client.Client
	agent     []byte
	agentHash [sha256.Size]byte
	log       *slog.Logger

	// An import outlives the caller that began it, or a large image might never finish.
	ctx     context.Context
	cancel  context.CancelFunc
	flights singleflight.Group
	running sync.RWMutex
}

func newImporter(daemon *client.Client, agent []byte, log *slog.Logger) *importer {
	ctx, cancel := context.WithCancel(context.Background())
	return &importer{client: daemon, agent: agent, agentHash: sha256.Sum256(agent), log: log, ctx: ctx, cancel: cancel}
}

// close ends the imports in progress and waits for them.
func (m *importer) close() {
	m.cancel()
	m.running.Lock()
	defer m.running.Unlock()
}

// tag names the daemon's copy. Nothing can be pulled by that name.
func (m *importer) tag(source sandbox.Image) string {
	return fmt.Sprintf("kiln.invalid/sandbox:%.16x", sha256.Sum256(append(m.agentHash[:], source.Digest...)))
}

// ensure returns once the daemon has the image.
func (m *importer) ensure(ctx context.Context, source sandbox.Image) error {
	tag := m.tag(source)
	done := m.flights.DoChan(tag, func() (any, error) {
		m.running.RLock()
		defer m.running.RUnlock()
		if _, err := m.client.ImageInspect(m.ctx, tag); !errdefs.IsNotFound(err) {
			return nil, err
		}
		m.log.Info("importing the image into Docker", "image", source.Name)
		return nil, m.upload(source, tag)
	})
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case result := <-done:
		if result.Err != nil {
			return fmt.Errorf("import image %s: %w", source.Name, result.Err)
		}
		return nil
	}
}

func (m *importer) upload(source sandbox.Image, tag string) error {
	reader, writer := io.Pipe()
	var writing sync.WaitGroup
	defer writing.Wait()
	defer reader.Close()
	writing.Go(func() { writer.CloseWithError(writeSavedImage(writer, source, tag, m.agent)) })

	progress, err := m.client.ImageLoad(m.ctx, reader, client.ImageLoadWithQuiet(true))
	if err != nil {
		return err
	}
	defer progress.Body.Close()
	// The daemon reports a late failure in the stream.
	return jsonmessage.DisplayJSONMessagesStream(progress.Body, io.Discard, 0, false, nil)
}

// prune removes old copies. One that is wanted again is imported again.
func (m *importer) prune(ctx context.Context) error {
	_, err := m.client.ImagesPrune(ctx, filters.NewArgs(
		filters.Arg("label", imageLabel), filters.Arg("dangling", "false"), filters.Arg("until", imageLifetime.String())))
	if err != nil && !errdefs.IsConflict(err) { // Someone else is pruning.
		return fmt.Errorf("prune images: %w", err)
	}
	return nil
}
