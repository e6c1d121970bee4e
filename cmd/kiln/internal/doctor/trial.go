package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/worker/runner"
)

// Candidate is a backend that may or may not work here.
type Candidate struct {
	Name jobs.Isolation
	Open func(context.Context) (sandbox.Backend, error)
}

// Trial runs programs in real sandboxes. No cheaper check is reliable: /dev/kvm can open on a host that boots no guest.
type Trial struct {
	Images    runner.Images
	Languages *jobs.Languages
	// Timeout bounds the trial of one backend. Building the image does not count.
	Timeout time.Duration
	Log     *slog.Logger
}

// imageError is a failure to build the image. It is not the backend's fault, and would recur with the next one.
type imageError struct{ error }

func (e imageError) Unwrap() error { return e.error }

// Check reports whether the candidate works, and closes it.
func (t Trial) Check(ctx context.Context, candidate Candidate) Finding {
	backend, err := t.open(ctx, candidate)
	if err == nil {
		err = backend.Close()
	}
	return finding(string(candidate.Name), "ran test programs in real sandboxes", err)
}

// First returns the first candidate that works, and logs why it skipped any.
func (t Trial) First(ctx context.Context, candidates []Candidate) (sandbox.Backend, error) {
	var reasons []string
	for _, candidate := range candidates {
		backend, err := t.open(ctx, candidate)
		if err == nil || ctx.Err() != nil || errors.As(err, new(imageError)) {
			return backend, err
		}
		t.Log.Info("passing over a backend", "backend", candidate.Name, "reason", err)
		reasons = append(reasons, fmt.Sprintf("%s: %v", candidate.Name, err))
	}
	return nil, errors.New("no backend works on this host\n" + strings.Join(reasons, "\n"))
}

func (t Trial) open(ctx context.Context, candidate Candidate) (sandbox.Backend, error) {
	openCtx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	backend, err := candidate.Open(openCtx)
	if err != nil {
		return nil, err
	}
	if err := t.probe(ctx, backend); err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	return backend, nil
}

func (t Trial) probe(ctx context.Context, backend sandbox.Backend) error {
	if _, err := t.Images.Get(ctx, jobs.DefaultImage); err != nil {
		return imageError{err}
	}
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	prober := runner.New(runner.Config{Backend: backend, Images: t.Images, Languages: t.Languages, Slots: 1, Log: t.Log})
	defer prober.Close()
	err := prober.Probe(ctx, jobs.DefaultImage)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("its sandboxes did not work within %s; on a slow host, raise --trial-timeout", t.Timeout)
	}
	return err
}
