package admit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"example.com/kiln/jobs"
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
	return g.Queue.ServeSubmissions(ctx, func(ctx context.Context, taskID string, payload []byte) (jobs.BatchStatus, error) {
		batch, err := g.admitPayload(ctx, taskID, payload)
		return batch, asProblem(err)
	})
}

func (g *Gate) admitPayload(ctx context.Context, taskID string, payload []byte) (jobs.BatchStatus, error) {
	var header redisHeader
	batch, err := readBatch(bytes.NewReader(payload), &header)
	if err != nil {
		return jobs.BatchStatus{}, err
	}
	defer batch.jobs.close()

	name := cmp.Or(header.Tenant, store.DefaultTenant)
	tenant, err := g.Store.Tenant(ctx, name)
	if errors.Is(err, store.ErrNotFound) || err == nil && !tenant.AllowRedis {
		err = problem(http.StatusForbidden, "tenant", fmt.Sprintf("tenant: no tenant named %.64q takes submissions from Redis", name))
	}
	if err != nil {
		return jobs.BatchStatus{}, err
	}
	receipt, err := g.admitBatch(ctx, store.Caller{Tenant: tenant}, cmp.Or(header.IdempotencyKey, taskID), header.batchHeader, batch)
	if store.IsUnstorable(err) {
		// Trying for ever would hold up the payloads behind it.
		err = problem(http.StatusBadRequest, "", "the batch cannot be stored: "+err.Error())
	}
	if err != nil {
		return jobs.BatchStatus{}, err
	}
	return g.Store.Batch(ctx, tenant.ID, receipt.ID)
}
