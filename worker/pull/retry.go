package pull

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/image/registry"
	"example.com/kiln/store"
)

const (
	firstPause, maxPause = 250 * time.Millisecond, 10 * time.Second
	// maxOutage is how long a pull may go on failing before its jobs do.
	maxOutage = 15 * time.Minute
)

// Failure is the end of a pull that is not tried again. The jobs that need it end with its status.
type Failure struct {
	Status jobs.Status
	Cause  error
}

func (f *Failure) Error() string { return f.Cause.Error() }

// Retry repeats a call through an outage, and tells failed of each failure. That says whether the try came further
// than any before it, in which case the outage counts from then. The error is a *Failure, unless ctx has ended.
func Retry(ctx context.Context, call func() error, failed func(error) (advanced bool)) error {
	var failingSince time.Time
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		err := call()
		if failingSince.IsZero() {
			failingSince = time.Now()
		}
		switch {
		case err == nil, errors.As(err, new(*Failure)):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.As(err, new(*registry.RefusedError)), errors.As(err, new(*layer.InvalidError)):
			return &Failure{Status: jobs.StatusSetupError, Cause: err}
		case errors.Is(err, store.ErrDamaged), errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrNoBucket):
			return &Failure{Status: jobs.StatusInfraError, Cause: err}
		case failed(err):
			failingSince, pause = time.Now(), firstPause
		case time.Since(failingSince) > maxOutage:
			return &Failure{Status: jobs.StatusInfraError, Cause: fmt.Errorf("kiln gave up after %s: %w", maxOutage, err)}
		}
		wait := pause/2 + rand.N(pause)
		if busy, ok := errors.AsType[*registry.BusyError](err); ok {
			wait = max(wait, min(busy.RetryAfter, maxOutage))
		}
		if !sleep.For(ctx, wait) {
			return context.Cause(ctx)
		}
	}
}
