package docker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/cgroup"
)

// instance is one container.
type instance struct {
	client *client.Client
	// name is known before the daemon answers, so a lost answer leaks nothing.
	name string

	stream  types.HijackedResponse
	stdout  *io.PipeReader
	copying sync.WaitGroup
	meter   *meter

	mu      sync.Mutex
	removed bool
}

// Start implements sandbox.Backend. The first start of an image imports it.
func (b *Backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Instance, error) {
	host, err := b.runtime.hostConfig(spec)
	if err != nil {
		return nil, err
	}
	config := b.runtime.containerConfig(b.images.tag(spec.Image), b.dir.Path)
	c := &instance{client: b.client, name: "kiln-" + b.dir.ID + "-" + strings.ToLower(rand.Text()[:10])}

	err = c.create(ctx, config, host)
	if errdefs.IsNotFound(err) {
		err = b.images.ensure(ctx, spec.Image)
		if err == nil {
			err = c.create(ctx, config, host)
		}
	}
	if err == nil {
		err = c.start(ctx)
	}
	if err == nil {
		c.meter, err = newMeter(ctx, b.client, c.name, b.runtime.limits(spec), b.runtime.idleMemory())
	}
	if err != nil {
		return nil, errors.Join(err, c.Destroy())
	}
	return c, nil
}

// uninterrupted is for a call that the daemon would finish anyway, after our clean-up.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
}

func (c *instance) create(ctx context.Context, config *container.Config, host *container.HostConfig) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	created, err := c.client.ContainerCreate(ctx, config, host, nil, nil, c.name)
	if err != nil {
		return fmt.Errorf("create container: %w", err)
	}
	if len(created.Warnings) > 0 {
		return fmt.Errorf("the Docker daemon would not apply every setting: %s", strings.Join(created.Warnings, " "))
	}
	return nil
}

func (c *instance) start(ctx context.Context) (err error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	c.stream, err = c.client.ContainerAttach(ctx, c.name, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		return fmt.Errorf("attach to container: %w", err)
	}
	var stdout *io.PipeWriter
	c.stdout, stdout = io.Pipe()
	c.copying.Go(func() {
		var stderr head
		_, err := stdcopy.StdCopy(stdout, &stderr, c.stream.Reader)
		if len(stderr) > 0 {
			err = fmt.Errorf("the container ended, saying %q", []byte(stderr))
		}
		stdout.CloseWithError(err)
	})
	if err := c.client.ContainerStart(ctx, c.name, container.StartOptions{}); err != nil {
		return fmt.Errorf("start container: %w", err)
	}
	return nil
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	const maxBytes = 500
	*h = append(*h, data[:min(len(data), maxBytes-len(*h))]...)
	return len(data), nil
}

func (c *instance) Read(data []byte) (int, error) { return c.stdout.Read(data) }

func (c *instance) Write(data []byte) (int, error) { return c.stream.Conn.Write(data) }

func (c *instance) Measure() (sandbox.Measurement, error) { return c.meter.measure() }

// HostCPU implements sandbox.Prioritizer.
func (c *instance) HostCPU() (time.Duration, error) { return c.meter.group.CPUTime() }

// SetBackground implements sandbox.Prioritizer.
func (c *instance) SetBackground(background bool) error {
	return c.meter.group.SetBackground(background, cgroup.WeightDefault)
}

func (c *instance) Destroy() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.removed {
		return nil
	}
	if c.meter != nil {
		c.meter.kill() // This works even if the daemon hangs.
	}
	// The daemon does not finish with a container while its output is held up.
	if c.stdout != nil {
		c.stream.Close()
		_ = c.stdout.Close()
		c.copying.Wait()
	}
	ctx, cancel := uninterrupted(context.Background())
	defer cancel()
	err := removeContainer(ctx, c.client, c.name)
	c.removed = err == nil
	if c.meter != nil {
		c.meter.close()
	}
	return err
}

// removeContainer returns once the container is gone, whoever removed it.
func removeContainer(ctx context.Context, daemon *client.Client, name string) error {
	err := daemon.ContainerRemove(ctx, name, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsConflict(err) {
		err = awaitContainer(ctx, daemon, name, container.WaitConditionRemoved)
	}
	if err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("remove container: %w", err)
	}
	return nil
}

func awaitContainer(ctx context.Context, daemon *client.Client, name string, condition container.WaitCondition) error {
	// One of the two always comes, and the client's goroutine leaks unless it is read.
	reached, failed := daemon.ContainerWait(ctx, name, condition)
	select {
	case answer := <-reached:
		// A removal that failed ends the wait too.
		if answer.Error != nil && answer.Error.Message != "" {
			return errors.New(answer.Error.Message)
		}
		return nil
	case err := <-failed:
		return err
	}
}

// LayersAreStacked implements sandbox.Stacked.
func (*instance) LayersAreStacked() {}
