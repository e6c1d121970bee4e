package worker

import (
	"context"
	"log/slog"
	"time"

	"example.com/kiln/store"
)

// claimer claims jobs in Postgres, many in one transaction when they come together.
type claimer struct {
	worker   string
	lease    time.Duration
	store    *store.Store
	retrier  retrier
	recorder *recorder
	log      *slog.Logger
	batcher  *batcher[store.ClaimRequest, *store.Claim]
}

func newClaimer(worker string, lease time.Duration, db *store.Store, retrier retrier, recorder *recorder, log *slog.Logger) *claimer {
	c := &claimer{worker: worker, lease: lease, store: db, retrier: retrier, recorder: recorder, log: log}
	c.batcher = newBatcher(c.claimAll, func(store.ClaimRequest) int { return 0 })
	return c
}

// run serves claim until ctx ends.
func (c *claimer) run(ctx context.Context) { c.batcher.run(ctx) }

// claim returns the claimed job, or nil if this worker did not get it.
func (c *claimer) claim(request store.ClaimRequest) *store.Claim { return c.batcher.do(request) }

// claimAll returns a claim or nil for each request. If Postgres refuses the
// transaction, it tries each request alone, so that one job cannot fail the others.
func (c *claimer) claimAll(ctx context.Context, requests []store.ClaimRequest) []*store.Claim {
	won := map[string]*store.Claim{}
	err := c.retrier.do(ctx, func(ctx context.Context) error {
		claims, err := c.store.Claim(ctx, c.worker, c.lease, requests)
		for i := range claims {
			won[claims[i].JobID] = &claims[i]
		}
		return err
	})
	switch {
	case store.IsPermanent(err) && len(requests) > 1:
		for i, request := range requests {
			won[request.JobID] = c.claimAll(ctx, requests[i:i+1])[0]
		}
	case store.IsPermanent(err):
		c.log.Error("cannot claim a job", "job", requests[0].JobID, "error", err)
		c.countRefusal(ctx, requests[0].JobID, err)
	case err != nil:
		c.log.Error("cannot claim jobs", "error", err)
	}
	replies := make([]*store.Claim, len(requests))
	for i, request := range requests {
		replies[i] = won[request.JobID]
	}
	return replies
}

// countRefusal counts a refused claim as a failed attempt. The job would otherwise stay in the window for ever.
func (c *claimer) countRefusal(ctx context.Context, job string, refusal error) {
	var leases []store.Lease
	err := c.retrier.do(ctx, func(ctx context.Context) (err error) {
		leases, err = c.store.Unclaimed(ctx, job)
		return err
	})
	if err != nil {
		c.log.Error("cannot count a refused claim", "job", job, "error", err)
	}
	for _, lease := range leases {
		c.recorder.requeue(ctx, store.FailedAttempt{Lease: lease, Reason: "it could not be claimed: " + refusal.Error()})
	}
}
