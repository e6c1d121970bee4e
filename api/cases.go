package api

import (
	"cmp"
	"context"
	"net/http"

	"golang.org/x/sync/semaphore"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/records"
	"example.com/kiln/store"
)

func (s *Server) addCaseRoute() {
	handle(s, route{
		id: "get-job-case", method: http.MethodGet, path: "/v1/jobs/{id}/cases/{index}", scope: store.ScopeRead,
		summary: "Get one of a job's cases, with the job's secrets masked in what it expects",
	}, s.getCase)
}

type caseInput struct {
	IDParam
	Index int `path:"index" minimum:"0" doc:"From 0. A job without cases has one, of its own stdin and expected_stdout."`
}

// caseReaders bounds the blobs that are in memory at once.
var caseReaders = semaphore.NewWeighted(2)

func (s *Server) getCase(ctx context.Context, r *request, in *caseInput) (*answer[jobs.Case], error) {
	job, err := s.store.Job(ctx, r.tenant(), in.ID)
	if err != nil {
		return nil, err
	}
	secrets, err := s.secretsOf(ctx, r, in.ID, job)
	if err != nil {
		return nil, err
	}
	if secrets.any() || job.Cases != nil && job.Cases.Blob != "" {
		if err := caseReaders.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer caseReaders.Release(1)
	}
	c, err := s.caseOf(ctx, r.tenant(), &job, in.Index)
	if err != nil {
		return nil, err
	}
	if expected := c.ExpectedStdout; secrets.any() && expected != nil && expected.Blob != "" {
		// Downloaded as a blob, it would not be masked.
		data, err := s.store.Blob(ctx, r.tenant(), expected.Blob)
		if err != nil {
			return nil, err
		}
		c.ExpectedStdout = &jobs.Content{Data: data}
	}
	return reply(secrets.maskExpected(c), nil)
}

func (s *Server) caseOf(ctx context.Context, tenant int32, job *jobs.Job, index int) (c jobs.Case, err error) {
	cases := jobs.Cases{List: []jobs.Case{{Stdin: job.Stdin, ExpectedStdout: job.ExpectedStdout}}}
	if job.Cases != nil {
		cases = *job.Cases
	}
	if index < len(cases.List) {
		return cases.List[index], nil
	}
	if cases.Blob != "" {
		blob, err := s.store.Blob(ctx, tenant, cases.Blob)
		if err != nil {
			return c, err
		}
		place := 0
		for data, err := range records.EachCase(blob, new(int64)) {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return c, err
			}
			if place == index {
				err = jobs.Decode(data, &c)
				return c, err
			}
			place++
		}
	}
	return c, problem(http.StatusNotFound, "the job has no case %d; they count from 0", index)
}
