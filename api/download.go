package api

import (
	"context"
	"mime"
	"net/http"
	"path"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addDownloadRoutes() {
	for _, stream := range []jobs.EventType{jobs.EventStdout, jobs.EventStderr} {
		name := string(stream)
		handle(s, route{
			id: "get-" + name, method: http.MethodGet, path: "/v1/jobs/{id}/" + name, scope: store.ScopeRead, gives: rawBytes,
			summary: "Download the exact bytes of a finished job's " + name, refusals: []int{http.StatusConflict},
		}, func(ctx context.Context, r *request, in *IDParam) (*huma.StreamResponse, error) {
			state, err := s.store.State(ctx, r.tenant(), in.ID)
			if err != nil {
				return nil, err
			}
			if state != jobs.StateDone {
				return nil, problem(http.StatusConflict, "the job is still %s; wait for it with ?wait= on the job", state)
			}
			data, err := s.store.Output(ctx, r.tenant(), in.ID, stream)
			return download(name, data), err
		})
	}
	handle(s, route{
		id: "get-artifact", method: http.MethodGet, path: "/v1/jobs/{id}/artifacts/{path}", scope: store.ScopeRead, gives: rawBytes,
		summary: "Download a file that a job collected",
	}, s.getArtifact)
}

type artifactInput struct {
	IDParam
	Path string `path:"path" doc:"The artifact's path. Its slashes need no escaping."`
}

func (s *Server) getArtifact(ctx context.Context, r *request, in *artifactInput) (*huma.StreamResponse, error) {
	data, err := s.store.Artifact(ctx, r.tenant(), in.ID, in.Path)
	return download(path.Base(in.Path), data), err
}

func download(name string, data []byte) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(stream huma.Context) {
		_, w := humago.Unwrap(stream)
		asDownload(w.Header(), name, int64(len(data)))
		_, _ = w.Write(data) // A write fails only if the client has gone.
	}}
}

// asDownload sets the headers that make a browser save a job's bytes and never render them.
func asDownload(header http.Header, name string, size int64) {
	header.Set("Content-Type", rawBytes.contentType)
	header.Set("Content-Length", strconv.FormatInt(size, 10))
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
}
