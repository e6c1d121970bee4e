package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/store"
	"example.com/kiln/worker/layercache"
	"example.com/kiln/worker/pull"
	"example.com/kiln/worker/runner"
)

// runPulls pulls what the dispatcher asks this worker for, until ctx ends.
func (w *Worker) runPulls(ctx context.Context) {
	stopListening := w.Bus.Listen(notify.Pulls, func(names []string) {
		for _, name := range names {
			if id, own := strings.CutPrefix(name, w.id+"="); own {
				w.pulls.Want(store.PullID(id))
			}
		}
	})
	defer stopListening()
	w.pulls.Run(ctx)
}

func (w *Worker) fetch(ctx context.Context, id store.PullID, progress *pull.Progress) (pull.Result, error) {
	if snapshot, ok := id.Snapshot(); ok {
		return w.snapshots.download(ctx, snapshot, progress)
	}
	imageID, _ := id.Image()
	image, err := w.Store.Image(ctx, imageID)
	if err != nil {
		return nil, err
	}
	layers, err := w.Layers.Pull(ctx, image, progress)
	if err != nil {
		return nil, err
	}
	return &pulledImage{cache: w.Layers, digests: layers.Digests(), env: image.Manifest.Env, release: sync.OnceFunc(layers.Close)}, nil
}

// pulledImage is a pull.Result.
type pulledImage struct {
	cache        *layercache.Cache
	digests, env []string
	release      func()
}

func (p *pulledImage) Release()      { p.release() }
func (p *pulledImage) Present() bool { return p.cache.Has(p.digests) }

// openImage returns the image that was pulled for a job. name is the job's image, with the digest that admission added.
func (w *Worker) openImage(ctx context.Context, id store.PullID, submitted time.Time, job *jobs.Job) (image sandbox.Image, release func(), err error) {
	err = w.pulls.Use(id, submitted, func(result pull.Result) error {
		pulled := result.(*pulledImage)
		image, release, err = w.Layers.Mount(ctx, pulled.digests, layercache.ViewFor(job.NeedsRoot()))
		image.Name, image.Digest, _ = strings.Cut(job.Image, "@")
		image.Env = pulled.env
		if errors.Is(err, fs.ErrNotExist) {
			return pull.ErrNotPulled
		}
		return err
	})
	if errors.As(err, new(*layer.InvalidError)) {
		err = &pull.Failure{Status: jobs.StatusSetupError, Cause: err}
	}
	return image, release, asFault(err, "The image "+job.Image)
}

// asFault turns the failure of a pull into the status of its job. It returns other errors unchanged.
func asFault(err error, subject string) error {
	if failure, ok := errors.AsType[*pull.Failure](err); ok {
		return runner.Fault(failure.Status, fmt.Sprintf("%s cannot be pulled: %s.", subject, failure))
	}
	return err
}
