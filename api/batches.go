package api

import (
	"context"
	"io"
	"net/http"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addBatchRoutes() {
	handle(s, route{
		id: "submit-batch", method: http.MethodPost, path: "/v1/batches", scope: store.ScopeSubmit,
		summary: "Submit a batch, which is admitted whole or refused whole",
		takes:   &media{"application/json", schemaOf[jobs.Batch]}, refusals: submissionRefusals,
	}, s.submitBatch)
	handle(s, route{
		id: "list-batches", method: http.MethodGet, path: "/v1/batches", scope: store.ScopeRead, summary: "List batches, newest first",
	}, func(ctx context.Context, r *request, in *listBatchesInput) (*answer[batchList], error) {
		batches, next, err := s.store.Batches(ctx, r.tenant(), in.Search, in.page())
		return reply(batchList{Batches: batches, NextCursor: next}, err)
	})
	handle(s, route{
		id: "get-batch", method: http.MethodGet, path: "/v1/batches/{id}", scope: store.ScopeRead, summary: "Get how far a batch has come",
	}, func(ctx context.Context, r *request, in *waitInput) (*answer[jobs.BatchStatus], error) {
		return reply(s.awaitBatch(ctx, r, in.ID, in.Wait))
	})
	handle(s, route{
		id: "cancel-batch", method: http.MethodPost, path: "/v1/batches/{id}/cancel", scope: store.ScopeSubmit,
		summary: "Cancel the jobs of a batch that are not done",
	}, s.cancelBatch)
}

type listBatchesInput struct {
	PageParams
	SearchParam
}

type batchList struct {
	Batches    []jobs.BatchStatus `json:"batches"`
	NextCursor string             `json:"next_cursor,omitzero" doc:"Absent on the last page."`
}

func (s *Server) submitBatch(ctx context.Context, r *request, in *submitInput) (*answer[jobs.BatchStatus], error) {
	if r.ContentLength > jobs.MaxBatchBytes {
		return nil, tooLarge("batch", jobs.MaxBatchBytes, "split it, or upload large inputs as blobs")
	}
	return reply(s.admitBatch(ctx, r, in.IdempotencyKey, asUTF8(r.Body), in.Wait))
}

func (s *Server) admitBatch(ctx context.Context, r *request, idempotencyKey string, body io.Reader, limit wait) (jobs.BatchStatus, error) {
	receipt, err := s.gate.Batch(ctx, r.caller, idempotencyKey, body)
	if err != nil {
		return jobs.BatchStatus{}, err
	}
	batch, err := s.awaitBatch(ctx, r, receipt.ID, limit)
	if err != nil && !receipt.Repeat {
		// The batch has been admitted, and an error would make the caller submit it again.
		return jobs.BatchStatus{ID: receipt.ID, State: jobs.StateQueued, Total: receipt.Jobs}, nil
	}
	return batch, err
}

func (s *Server) awaitBatch(ctx context.Context, r *request, id string, limit wait) (jobs.BatchStatus, error) {
	if limit.Duration == 0 {
		return s.store.Batch(ctx, r.tenant(), id)
	}
	ctx, cancel := s.whileServing(ctx)
	defer cancel()
	return s.watcher.Batch(ctx, r.tenant(), id, limit.Duration)
}

func (s *Server) cancelBatch(ctx context.Context, r *request, in *waitInput) (*answer[jobs.BatchStatus], error) {
	if err := s.gate.CancelBatch(ctx, r.caller, in.ID); err != nil {
		return nil, err
	}
	batch, err := s.awaitBatch(ctx, r, in.ID, in.Wait)
	return reply(r.visibleBatch(batch), err)
}
