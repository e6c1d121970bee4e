package admit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/inbox"
	"example.com/kiln/store"
)

// redisHeader is a producer's payload without its jobs.
type redisHeader struct {
	batchHeader
	Tenant         string `json:"tenant"`
	IdempotencyKey string `json:"idempotency_key"`
}

// ServeRedis admits the batches that producers enqueue in Redis, until ctx ends. Any number of nodes may run it.
func (g *Gate) ServeRedis(ctx context.Context) error {
	return inbox.Serve(ctx, g.Redis, func(ctx context.Context, taskID string, payload []byte) (jobs.BatchStatus, error) {
		batch, err := g.admitPayload(ctx, taskID, payload)
		if isOverQuota(err) {
			return batch, err // The inbox tries again.
		}
		if refusal, ok := errors.AsType[*jobs.Problem](err); ok && refusal.Status == http.StatusServiceUnavailable {
			// A registry is away.
			return batch, &inbox.PostponedError{Reason: jobs.AsText([]byte(refusal.Detail)), After: time.Duration(refusal.RetryAfterSeconds) * time.Second}
		}
		return batch, refusalOf(ctx, asProblem(err))
	})
}

// refusalOf turns a permanent error into a problem. Retrying it for ever would block the payloads behind it.
func refusalOf(ctx context.Context, err error) error {
	_, refused := errors.AsType[*jobs.Problem](err)
	switch {
	case err == nil, refused, ctx.Err() != nil, store.IsTransient(err), errors.Is(err, syscall.ENOSPC):
		return err
	case store.IsUnstorable(err):
		return problem(http.StatusBadRequest, "", "the batch cannot be stored: "+err.Error())
	default:
		// The cause may be shown, since only the operator has access to Redis.
		return problem(http.StatusInternalServerError, "", "kiln failed: "+err.Error())
	}
}

func (g *Gate) admitPayload(ctx context.Context, taskID string, payload []byte) (jobs.BatchStatus, error) {
	var header redisHeader
	batch, err := readBatch(ctx, unknownTenant, bytes.NewReader(payload), &header)
	if err != nil {
		return jobs.BatchStatus{}, err
	}
	defer batch.body.Close()

	name := cmp.Or(header.Tenant, store.DefaultTenant)
	tenant, err := g.Store.Tenant(ctx, name)
	if errors.Is(err, store.ErrNotFound) || err == nil && !tenant.AllowRedis {
		err = problem(http.StatusForbidden, "tenant", fmt.Sprintf("tenant: no tenant named %.64q takes submissions from Redis", name))
	}
	if err != nil {
		return jobs.BatchStatus{}, err
	}
	receipt, err := g.admitBatch(ctx, store.Caller{Tenant: tenant}, cmp.Or(header.IdempotencyKey, taskID), header.batchHeader, batch)
	if err != nil {
		return jobs.BatchStatus{}, err
	}
	return g.Store.Batch(ctx, tenant.ID, receipt.ID)
}
