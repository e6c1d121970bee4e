package admit_test

import (
	"strings"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func TestATenantThatIsDeniedRootIsRefusedIt(t *testing.T) {
	gate, env := newGate(t)
	caller, _ := env.NewTenant(t, store.Tenant{Name: "denied", DenyRoot: true})
	must(gate.Job(t.Context(), caller, "", jobs.Job{Command: []string{"id"}, User: jobs.UserJob, Writable: []string{"/"}}))
	sandbox := must(gate.Sandbox(t.Context(), env.Caller, "", jobs.Job{User: jobs.UserRoot}))
	deniedSince := env.Caller
	deniedSince.Tenant.DenyRoot = true

	_, ofJob := gate.Job(t.Context(), caller, "", jobs.Job{Command: []string{"id"}, User: "nobody"})
	_, ofBatch := gate.Batch(t.Context(), caller, "", strings.NewReader(`{"defaults": {"user": "root"}, "jobs": [{"command": ["id"]}]}`))
	_, ofSandbox := gate.Sandbox(t.Context(), caller, "", jobs.Job{User: "0"})
	_, ofStep := gate.Step(t.Context(), deniedSince, "", sandbox.ID, jobs.Job{Command: []string{"id"}})
	for i, err := range []error{ofJob, ofBatch, ofSandbox, ofStep} {
		if got := problemOf(err); !strings.HasSuffix(got.Field, "user") || !strings.Contains(got.Detail, "denied") {
			t.Errorf("submission %d: %+v", i, got)
		}
	}
}

func TestAFleetOfDockerWorkersSaysWhyItHasNoRootAndNoDisk(t *testing.T) {
	gate, env := newGate(t)
	caller, _ := env.NewTenant(t, store.Tenant{Name: "t", Isolation: jobs.IsolationDocker})
	must(env.Store.Heartbeat(t.Context(), "w", store.Profile{Backend: jobs.IsolationDocker}, time.Hour, nil))
	for field, job := range map[string]jobs.Job{"user": {User: jobs.UserRoot}, "writable": {Writable: []string{"/"}}} {
		job.Command = []string{"id"}
		_, err := gate.Job(t.Context(), caller, "", job)
		if got := problemOf(err); got.Field != field || !strings.Contains(got.Detail, "the docker backend does not have") {
			t.Errorf("%s: %+v", field, got)
		}
	}
}
