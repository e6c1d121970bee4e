package api

import (
	"bytes"
	"context"
	"net/http"
	"reflect"

	"github.com/go-json-experiment/json"

	"example.com/kiln/api/admit"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

const maxSnapshotRequestBytes = 1 << 20

func (s *Server) addSnapshotRoutes() {
	handle(s, route{
		id: "take-snapshot", method: http.MethodPost, path: "/v1/sandboxes/{id}/snapshots", scope: store.ScopeSubmit,
		summary: "Take a snapshot of a held sandbox, which goes on", takes: &media{"application/json", schemaOf[jobs.SnapshotRequest]},
		bodyOptional: true, refusals: append([]int{http.StatusGone}, submissionRefusals...),
	}, s.takeSnapshot)
	handle(s, route{
		id: "list-snapshots", method: http.MethodGet, path: "/v1/snapshots", scope: store.ScopeRead, summary: "List snapshots, newest first",
	}, func(ctx context.Context, r *request, in *listSnapshotsInput) (*answer[snapshotList], error) {
		snapshots, next, err := s.store.Snapshots(ctx, r.tenant(), in.SandboxID, in.page())
		return reply(snapshotList{Snapshots: snapshots, NextCursor: next}, err)
	})
	handle(s, route{
		id: "get-snapshot", method: http.MethodGet, path: "/v1/snapshots/{id}", scope: store.ScopeRead, summary: "Get a snapshot",
	}, func(ctx context.Context, r *request, in *IDParam) (*answer[jobs.Snapshot], error) {
		return reply(s.store.Snapshot(ctx, r.tenant(), in.ID))
	})
	handle(s, route{
		id: "delete-snapshot", method: http.MethodDelete, path: "/v1/snapshots/{id}", scope: store.ScopeSubmit, summary: "Delete a snapshot",
	}, func(ctx context.Context, r *request, in *IDParam) (*answer[jobs.Snapshot], error) {
		snapshot, err := s.store.DeleteSnapshot(ctx, r.caller, in.ID)
		if !r.mayRead() {
			snapshot = jobs.Snapshot{ID: snapshot.ID, State: snapshot.State}
		}
		return reply(snapshot, err)
	})
}

type listSnapshotsInput struct {
	PageParams
	SandboxID string `query:"sandbox_id"`
}

type snapshotList struct {
	Snapshots  []jobs.Snapshot `json:"snapshots"`
	NextCursor string          `json:"next_cursor,omitzero" doc:"Absent on the last page."`
}

type takeSnapshotInput struct {
	IDParam
	IdempotencyParam
	Wait wait `query:"wait" doc:"Hold the answer at most this long. Without it, the answer comes when the snapshot can be used."`
}

func (s *Server) takeSnapshot(ctx context.Context, r *request, in *takeSnapshotInput) (*answer[jobs.Snapshot], error) {
	sandbox, err := s.gate.FindSandbox(ctx, r.caller, in.ID)
	if err != nil {
		return nil, err
	}
	wanted, err := readSnapshotRequest(ctx, r)
	if err != nil {
		return nil, err
	}
	receipt, err := sandbox.Snapshot(ctx, in.IdempotencyKey, wanted)
	if err != nil {
		return nil, err
	}
	mayPend := r.URL.Query().Has("wait")
	if !mayPend {
		in.Wait.Duration = maxWait
	}
	step, err := s.awaitJob(ctx, r, receipt.ID, in.Wait)
	switch {
	case err != nil:
		return nil, err
	case step.State != jobs.StateDone && mayPend:
		return reply(jobs.Snapshot{ID: receipt.ID, State: jobs.SnapshotPending, Name: wanted.Name, SandboxID: sandbox.ID()}, nil)
	case step.State != jobs.StateDone:
		return nil, problem(http.StatusServiceUnavailable, "the snapshot %s is not ready yet; repeat the request with its Idempotency-Key", receipt.ID)
	}
	return reply(sandbox.SnapshotOf(ctx, step))
}

func readSnapshotRequest(ctx context.Context, r *request) (wanted jobs.SnapshotRequest, err error) {
	body, release, err := admit.ReadBody(ctx, r.tenant(), asUTF8(r.Body), maxSnapshotRequestBytes)
	if err != nil {
		return wanted, err
	}
	defer release()
	switch {
	case len(body) > maxSnapshotRequestBytes:
		return wanted, tooLarge("request", maxSnapshotRequestBytes, "it takes only name, keep_seconds and processes")
	case len(bytes.TrimSpace(body)) == 0:
		return wanted, nil
	}
	if err := json.Unmarshal(body, &wanted, json.RejectUnknownMembers(true)); err != nil {
		return wanted, jobs.Explain(err, reflect.TypeFor[jobs.SnapshotRequest]())
	}
	return wanted, nil
}
