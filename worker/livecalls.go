package worker

import (
	"context"
	"errors"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/relay"
	"example.com/kiln/worker/live"
)

// serveLiveCalls lets API nodes reach the processes, files and ports of the worker's held sandboxes, until ctx ends.
func (w *Worker) serveLiveCalls(ctx context.Context) {
	if err := relay.Serve(ctx, w.Redis, w.id, w.relayKey, live.NewHandler(w.borrowForCall, w.Log)); err != nil {
		w.Log.Error("the processes, files and ports of held sandboxes cannot be reached", "error", err)
	}
}

func (w *Worker) borrowForCall(ctx context.Context, tenant int32, id string) (live.Sandbox, func(), error) {
	borrowed, release, err := w.Borrow(ctx, tenant, id)
	if err != nil {
		return live.Sandbox{}, nil, asAbsent(err)
	}
	audit := func(ctx context.Context, events ...jobs.AuditEvent) error {
		return asAbsent(borrowed.Audit(ctx, events...))
	}
	return live.Sandbox{Access: borrowed.Access, Audit: audit, Ended: borrowed.Ended(), Recalled: borrowed.Recalled}, release, nil
}

func asAbsent(err error) error {
	if errors.Is(err, ErrNoSandbox) {
		return live.ErrAbsent
	}
	return err
}
