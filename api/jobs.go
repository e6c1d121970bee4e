package api

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/kiln/api/admit"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addJobRoutes() {
	handle(s, route{
		id: "submit-job", method: http.MethodPost, path: "/v1/jobs", scope: store.ScopeSubmit, summary: "Submit a job",
		takes: &media{"application/json", schemaOf[jobs.Job]}, refusals: submissionRefusals,
	}, s.submitJob)
	handle(s, route{
		id: "list-jobs", method: http.MethodGet, path: "/v1/jobs", scope: store.ScopeRead, summary: "List jobs, newest first",
	}, s.listJobs)
	handle(s, route{
		id: "get-job", method: http.MethodGet, path: "/v1/jobs/{id}", scope: store.ScopeRead, summary: "Get a job's result",
	}, func(ctx context.Context, r *request, in *waitInput) (*answer[jobs.Result], error) {
		return reply(s.awaitJob(ctx, r, in.ID, in.Wait))
	})
	handle(s, route{
		id: "cancel-job", method: http.MethodPost, path: "/v1/jobs/{id}/cancel", scope: store.ScopeSubmit, summary: "Cancel a job",
	}, s.cancelJob)
	handle(s, route{
		id: "get-audit", method: http.MethodGet, path: "/v1/jobs/{id}/audit", scope: store.ScopeRead, summary: "Get a job's audit trail",
	}, func(ctx context.Context, r *request, in *IDParam) (*answer[auditTrail], error) {
		events, err := s.store.Audit(ctx, r.tenant(), in.ID)
		return reply(auditTrail{Events: events}, err)
	})
}

var submissionRefusals = []int{http.StatusConflict, http.StatusTooManyRequests}

type submitInput struct {
	IdempotencyParam
	WaitParam
}

type waitInput struct {
	IDParam
	WaitParam
}

type auditTrail struct {
	Events []jobs.AuditEvent `json:"events"`
}

func (s *Server) submitJob(ctx context.Context, r *request, in *submitInput) (*answer[jobs.Result], error) {
	job, release, err := readJob(ctx, r)
	if err != nil {
		return nil, err
	}
	receipt, err := s.gate.Job(ctx, r.caller, in.IdempotencyKey, job)
	release()
	if err != nil {
		return nil, err
	}
	return reply(s.awaitAdmitted(ctx, r, receipt, admitted(receipt, job), in.Wait))
}

// awaitAdmitted waits for a job that was just admitted, and returns unread if the job cannot be read. It does not
// take the job itself, which may be large and must not stay in memory during the wait.
func (s *Server) awaitAdmitted(ctx context.Context, r *request, receipt admit.Receipt, unread jobs.Result, limit wait) (jobs.Result, error) {
	result, err := s.awaitJob(ctx, r, receipt.ID, limit)
	if err != nil && !receipt.Repeat {
		return unread, nil
	}
	return result, err
}

// admitted returns the answer for a job that was admitted but cannot be read back. An error would make the caller
// submit it again.
func admitted(receipt admit.Receipt, job jobs.Job) jobs.Result {
	return jobs.Result{Progress: jobs.Progress{ID: receipt.ID, Name: job.Name, Metadata: job.Metadata, State: jobs.StateQueued}}
}

// readJob reads the job in a request's body. Unless it fails, release must be called once the job is admitted or refused.
func readJob(ctx context.Context, r *request) (job jobs.Job, release func(), err error) {
	release, err = readBody(ctx, r, "job", jobs.MaxJobBytes, "upload its large contents as blobs", func(body []byte) (err error) {
		job, err = jobs.Parse(body)
		return err
	})
	return job, release, err
}

// readBody has decode read a request's body. Unless it fails, release must be called once the value is used.
func readBody(ctx context.Context, r *request, what string, maxBytes int, remedy string, decode func([]byte) error) (release func(), err error) {
	if r.ContentLength > int64(maxBytes) {
		return nil, tooLarge(what, maxBytes, remedy)
	}
	body, release, err := admit.ReadBody(ctx, r.tenant(), asUTF8(r.Body), int64(maxBytes))
	if err != nil {
		return nil, err
	}
	// The end of the request releases the memory too, so that a panic does not leak it.
	context.AfterFunc(ctx, release)
	switch {
	case len(body) > maxBytes:
		err = tooLarge(what, maxBytes, remedy)
	case len(bytes.TrimSpace(body)) == 0:
		err = fieldProblem("", "the body is empty; send a "+what+" as JSON")
	default:
		err = decode(body)
	}
	if err != nil {
		release()
	}
	return release, err
}

// asUTF8 decodes a body as its byte order mark says, which some editors put before JSON. Invalid UTF-8 is left for the parser to refuse.
func asUTF8(body io.Reader) io.Reader {
	return transform.NewReader(body, unicode.BOMOverride(transform.Nop))
}

func (s *Server) awaitJob(ctx context.Context, r *request, id string, limit wait) (jobs.Result, error) {
	if limit.Duration == 0 {
		return s.store.Result(ctx, r.tenant(), id)
	}
	ctx, cancel := s.whileServing(ctx)
	defer cancel()
	return s.watcher.Job(ctx, r.tenant(), id, limit.Duration)
}

func (s *Server) cancelJob(ctx context.Context, r *request, in *waitInput) (*answer[jobs.Result], error) {
	if err := s.gate.CancelJob(ctx, r.caller, in.ID); err != nil {
		return nil, err
	}
	result, err := s.awaitJob(ctx, r, in.ID, in.Wait)
	return reply(r.visibleJob(result), err)
}

type listJobsInput struct {
	PageParams
	BatchID string `query:"batch_id"`
	Name    string `query:"name"`
	State   string `query:"state" enum:"queued,running,done"`
	Status  string `query:"status"`
	Verdict string `query:"verdict" enum:"passed,failed"`
}

type jobList struct {
	Jobs       []jobs.Result `json:"jobs"`
	NextCursor string        `json:"next_cursor,omitzero" doc:"Absent on the last page. A page may be short without being the last."`
}

// maxSearches is how many stretches of jobs one request searches for a match, before it answers with an empty page
// and a cursor.
const maxSearches = 10

func (s *Server) listJobs(ctx context.Context, r *request, in *listJobsInput) (*answer[jobList], error) {
	filter := store.JobFilter{
		BatchID: in.BatchID, Name: in.Name, State: jobs.State(in.State), Status: jobs.Status(in.Status), Verdict: jobs.Verdict(in.Verdict),
	}
	results, next, err := firstMatches(in.page(), func(page store.Page) ([]jobs.Result, string, error) {
		return s.store.Results(ctx, r.tenant(), filter, page)
	})
	return reply(jobList{Jobs: results, NextCursor: next}, err)
}

// firstMatches skips the empty pages of a search, up to maxSearches.
func firstMatches[T any](page store.Page, search func(store.Page) ([]T, string, error)) ([]T, string, error) {
	for searches := 1; ; searches++ {
		found, next, err := search(page)
		if err != nil || len(found) > 0 || next == "" || searches == maxSearches {
			return found, next, err
		}
		page.Cursor = next
	}
}
