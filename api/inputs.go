package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addInputRoutes() {
	handle(s, route{
		id: "get-job-spec", method: http.MethodGet, path: "/v1/jobs/{id}/spec", scope: store.ScopeRead,
		summary: "Get a job as it was admitted, with its large contents as blobs and without the values of its secrets",
	}, s.getSpec)
	handle(s, route{
		id: "get-job-kind", method: http.MethodGet, path: "/v1/jobs/{id}/kind", scope: store.ScopeRead,
		summary: "Tell a plain job from a held sandbox, a step and a build, which have results too",
	}, s.getKind)
	handle(s, route{
		id: "get-blob", method: http.MethodGet, path: "/v1/blobs/{digest}", scope: store.ScopeRead, gives: rawBytes,
		summary: "Download a blob",
	}, s.getBlob)
}

func (s *Server) getSpec(ctx context.Context, r *request, in *IDParam) (*answer[jobs.Job], error) {
	job, err := s.store.Job(ctx, r.tenant(), in.ID)
	if err != nil {
		return nil, err
	}
	secrets, err := s.secretsOf(ctx, r, in.ID, job)
	if err != nil {
		return nil, err
	}
	job.ExpectedStdout = secrets.maskExpected(jobs.Case{ExpectedStdout: job.ExpectedStdout}).ExpectedStdout
	if job.Cases != nil {
		for i, c := range job.Cases.List {
			job.Cases.List[i] = secrets.maskExpected(c)
		}
	}
	hideValues(job.Secrets)
	if job.Setup != nil {
		hideValues(job.Setup.Secrets)
	}
	if job.Webhook != nil {
		job.Webhook.URL = store.WithoutCredentials(job.Webhook.URL)
	}
	return reply(job, nil)
}

type jobKind struct {
	Kind store.Kind `json:"kind" enum:"job,sandbox,step,build"`
}

func (s *Server) getKind(ctx context.Context, r *request, in *IDParam) (*answer[jobKind], error) {
	kind, err := s.store.Kind(ctx, r.tenant(), in.ID)
	return reply(jobKind{kind}, err)
}

// hideValues replaces each secret's value. Even the encrypted value would reveal the secret's length.
func hideValues(secrets map[string]string) {
	for name := range secrets {
		secrets[name] = "[hidden]"
	}
}

func (s *Server) getBlob(ctx context.Context, r *request, in *blobInput) (*huma.StreamResponse, error) {
	size, writeTo, err := s.store.OpenBlob(ctx, r.tenant(), in.Digest)
	if err != nil {
		return nil, err
	}
	return s.stream(r, rawBytes.contentType, func(_ context.Context, w http.ResponseWriter) error {
		asDownload(w.Header(), "blob", size)
		return writeTo(w)
	}), nil
}
