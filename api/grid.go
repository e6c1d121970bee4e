package api

import (
	"context"
	"net/http"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addGridRoutes() {
	handle(s, route{
		id: "get-batch-grid", method: http.MethodGet, path: "/v1/batches/{id}/grid", scope: store.ScopeRead,
		summary: "Get how each job of a batch stands, in a few bytes a job",
	}, s.getGrid)
	handle(s, route{
		id: "summarize-batch-jobs", method: http.MethodGet, path: "/v1/batches/{id}/jobs", scope: store.ScopeRead,
		summary: "Find jobs by their places in a batch",
	}, s.summarizeJobs)
}

type gridInput struct {
	IDParam
	After int `query:"after" minimum:"0" maximum:"1000000000" doc:"The next of the answer before."`
}

type batchGrid struct {
	Batch jobs.BatchStatus `json:"batch"`
	store.Grid
	Next int `json:"next" doc:"How many finished jobs have been told so far. While it is below batch.done, more are ready."`
}

func (s *Server) getGrid(ctx context.Context, r *request, in *gridInput) (*answer[batchGrid], error) {
	batch, err := s.store.Batch(ctx, r.tenant(), in.ID)
	if err != nil {
		return nil, err
	}
	grid, err := s.store.Grid(ctx, r.tenant(), in.ID, in.After)
	next := in.After
	for _, group := range grid.Finished {
		next += len(group.Indexes)
	}
	return reply(batchGrid{Batch: batch, Grid: grid, Next: next}, err)
}

type summariesInput struct {
	IDParam
	Indexes []int64 `query:"index,explode" required:"true" minItems:"1" maxItems:"100" doc:"A place in the batch, from 0. Repeat it for more."`
}

type summaryList struct {
	Jobs []store.Summary `json:"jobs" doc:"In input order. A place that the batch does not have is left out."`
}

func (s *Server) summarizeJobs(ctx context.Context, r *request, in *summariesInput) (*answer[summaryList], error) {
	if _, err := s.store.Batch(ctx, r.tenant(), in.ID); err != nil {
		return nil, err
	}
	summaries, err := s.store.Summaries(ctx, r.tenant(), in.ID, in.Indexes)
	return reply(summaryList{Jobs: summaries}, err)
}
