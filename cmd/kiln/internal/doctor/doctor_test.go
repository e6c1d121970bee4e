package doctor

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/worker/runner"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type unbuildable struct{ runner.Images }

func (unbuildable) Get(context.Context, string) (sandbox.Image, error) {
	return sandbox.Image{}, errors.New("the disk is full")
}

type unused struct{ sandbox.Backend }

func (unused) Close() error { return nil }

func TestAnImageThatCannotBeBuiltIsNotBlamedOnEachBackend(t *testing.T) {
	opened := 0
	candidate := Candidate{Open: func(context.Context) (sandbox.Backend, error) { opened++; return unused{}, nil }}
	trial := Trial{Images: unbuildable{}, Timeout: time.Minute, Log: slog.New(slog.DiscardHandler)}
	if _, err := trial.First(t.Context(), []Candidate{candidate, candidate}); err == nil || err.Error() != "the disk is full" || opened != 1 {
		t.Errorf("got %v after %d backends", err, opened)
	}
}

func TestWhenNoBackendWorksEachReasonIsGiven(t *testing.T) {
	trial := Trial{Timeout: time.Millisecond, Log: slog.New(slog.DiscardHandler)}
	_, err := trial.First(t.Context(), []Candidate{
		{Name: jobs.IsolationFirecracker, Open: func(context.Context) (sandbox.Backend, error) { return nil, errors.New("no KVM") }},
		{Name: jobs.IsolationDocker, Open: func(ctx context.Context) (sandbox.Backend, error) { <-ctx.Done(); return nil, ctx.Err() }},
	})
	if err == nil || !strings.Contains(err.Error(), "firecracker: no KVM\ndocker: context deadline exceeded") {
		t.Errorf("got %v", err)
	}
}
