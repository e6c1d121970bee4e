package admit

import (
	"context"

	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
)

// CancelJob finishes a queued job at once, and tells the worker of a running one to stop it. It does nothing to a
// job that is done or is not the caller's, so read the job afterwards.
func (g *Gate) CancelJob(ctx context.Context, caller store.Caller, id string) error {
	done, err := g.Store.CancelJob(ctx, caller, id)
	if err != nil {
		return asProblem(err)
	}
	g.announce(done)
	return nil
}

// CancelBatch is CancelJob for each job of a batch. It goes on if ctx ends, so that
// a caller who hangs up does not leave half a batch. Its error may be store.ErrNotFound.
func (g *Gate) CancelBatch(ctx context.Context, caller store.Caller, id string) error {
	return g.Store.CancelBatch(context.WithoutCancel(ctx), caller, id, g.announce)
}

func (g *Gate) announce(done store.Cancellation) {
	announce.Finished(g.Bus, done.Finished)
	if done.Running > 0 {
		g.Bus.Publish(notify.Cancelled)
	}
	if done.Sandbox != "" {
		g.Bus.Publish(notify.SandboxChanged, done.Sandbox)
	}
}
