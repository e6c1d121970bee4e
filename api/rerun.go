package api

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/kiln/internal/budget"
	"example.com/kiln/internal/jsonstream"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// addRerunRoutes adds the routes that submit stored jobs again. A rerun is a new submission, and is checked like
// any other.
func (s *Server) addRerunRoutes() {
	refusals := append([]int{http.StatusRequestEntityTooLarge}, submissionRefusals...)
	handle(s, route{
		id: "rerun-job", method: http.MethodPost, path: "/v1/jobs/{id}/rerun", scope: store.ScopeSubmit,
		summary: "Submit a job again, as a new job without a webhook", refusals: refusals,
	}, s.rerunJob)
	handle(s, route{
		id: "rerun-batch", method: http.MethodPost, path: "/v1/batches/{id}/rerun", scope: store.ScopeSubmit,
		summary: "Submit the jobs of a finished batch again, as a new batch without webhooks", refusals: refusals,
	}, s.rerunBatch)
}

type rerunJobInput struct {
	IDParam
	IdempotencyParam
	WaitParam
}

func (s *Server) rerunJob(ctx context.Context, r *request, in *rerunJobInput) (*answer[jobs.Result], error) {
	job, err := s.store.Job(ctx, r.tenant(), in.ID)
	if err != nil {
		return nil, err
	}
	kind, err := s.store.Kind(ctx, r.tenant(), in.ID)
	if err != nil {
		return nil, err
	}
	if kind == store.KindBuild {
		return nil, problem(http.StatusConflict, "a build cannot be rerun; post it to /v1/images again")
	}
	if kind != store.KindJob {
		return nil, problem(http.StatusConflict, "a held sandbox or one of its steps cannot be rerun; open a new sandbox")
	}
	if err := s.makeSubmittable(r, &job); err != nil {
		return nil, err
	}
	receipt, err := s.gate.Job(ctx, r.caller, rerunKey(in.ID, in.IdempotencyKey), job)
	if err != nil {
		return nil, err
	}
	budget.Release(ctx)
	result, err := s.awaitAdmitted(ctx, r, receipt, admitted(receipt, job), in.Wait)
	return reply(r.visibleJob(result), err)
}

// rerunKey scopes an idempotency key to the job or batch that is rerun. If other submissions shared the key, a 409
// would reveal whether a guess at the job's secrets was right.
func rerunKey(source, key string) string {
	if key == "" {
		return ""
	}
	return "rerun\n" + jobs.Digest([]byte(source+"\n"+key)) // No header holds a newline.
}

// makeSubmittable decrypts a stored job's secrets. It also drops the webhook, whose receiver expects no second
// result.
func (s *Server) makeSubmittable(r *request, job *jobs.Job) error {
	job.Webhook = nil
	if err := s.gate.Secrets.Open(r.caller.Tenant.Name, job); err != nil {
		return problem(http.StatusConflict, "this server no longer has the key of the job's secrets; submit the job anew")
	}
	return nil
}

type rerunBatchInput struct {
	IDParam
	IdempotencyParam
	WaitParam
	Jobs string `query:"jobs" enum:"all,unsuccessful" default:"all" doc:"unsuccessful leaves out those that passed, and those that were ok with nothing to judge."`
}

func (s *Server) rerunBatch(ctx context.Context, r *request, in *rerunBatchInput) (*answer[jobs.BatchStatus], error) {
	batch, err := s.store.Batch(ctx, r.tenant(), in.ID)
	if err != nil {
		return nil, err
	}
	if batch.State != jobs.StateDone {
		return nil, problem(http.StatusConflict, "the batch is still %s; wait for it, or cancel it first", batch.State)
	}
	body, writer := io.Pipe()
	defer body.Close()
	go func() { writer.CloseWithError(s.writeRerun(ctx, r, writer, batch, in.Jobs == "unsuccessful")) }()
	rerun, err := s.admitBatch(ctx, r, rerunKey(in.ID, in.IdempotencyKey), body, in.Wait)
	return reply(r.visibleBatch(rerun), err)
}

// writeRerun writes the JSON of the new batch, in bounded memory.
func (s *Server) writeRerun(ctx context.Context, r *request, to io.Writer, batch jobs.BatchStatus, onlyUnsuccessful bool) error {
	const suffix = " (rerun)"
	name := strings.TrimSpace(strings.TrimSuffix(batch.Name, suffix) + suffix)
	if jobs.CheckName("name", name) != nil {
		name = batch.Name
	}
	quoted, err := json.Marshal(name)
	if err != nil {
		return err
	}
	out, before := bufio.NewWriter(to), `{"name":`+string(quoted)+`,"jobs":[`
	for job, err := range s.store.JobsOfBatch(ctx, r.tenant(), batch.ID, onlyUnsuccessful) {
		if err == nil {
			err = s.makeSubmittable(r, &job)
		}
		if err == nil {
			_, _ = out.WriteString(before) // A failure comes back from the next write too.
			err = jsonstream.Write(out, job, json.Deterministic(true))
		}
		if err != nil {
			return err
		}
		before = ","
	}
	if before != "," {
		return problem(http.StatusConflict, "every job of the batch succeeded, so there is none to rerun")
	}
	_, _ = out.WriteString("]}")
	return out.Flush()
}
