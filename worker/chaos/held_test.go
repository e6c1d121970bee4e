package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
)

const (
	jobMemoryMB   = 256
	heldMemoryMB  = 180
	heldSandboxes = 6
)

// onGVisor says whether a sandbox can have root and a disk, be paused, and keep its memory in a snapshot. A container cannot.
func onGVisor() bool { return *backend == "gvisor" }

// workerMemoryMB is enough for one worker to place all the held sandboxes and a job.
// On gVisor the two workers together have too little for what the sandboxes really use, so some are always paused.
func workerMemoryMB() int {
	if onGVisor() {
		return 640
	}
	return (heldSandboxes + *slots) * jobMemoryMB
}

// agent works in one held sandbox at a time, and opens another when a fault has ended it.
type agent struct {
	t   *testing.T
	api *client.Client
	// disk says whether its sandboxes have root and a disk.
	disk    bool
	sandbox string
	steps   int
	// forks counts the times that it has gone on in a fork of its sandbox.
	forks int
}

// work runs one step, which must find the memory and the file that all earlier steps of its sandbox left.
// It reports whether the step ran to its end.
func (a *agent) work(ctx context.Context) bool {
	if a.sandbox == "" {
		spec := jobs.Job{Language: "python", IdleSeconds: 3600, Limits: jobs.Limits{MemoryMB: jobMemoryMB, DiskMB: 64, WallSeconds: 120}}
		if a.disk {
			spec.User, spec.Writable = jobs.UserRoot, []string{"/"}
		}
		opened, err := a.api.OpenSandbox(ctx, spec)
		if err != nil {
			a.t.Errorf("open a sandbox: %v", err)
			return false
		}
		a.sandbox, a.steps = opened.ID, 0
	}
	code := "count += 1; open('log', 'a').write('x'); print(count, len(open('log').read()), len(large) >> 20)"
	// A container that is forked or handed on keeps only its files.
	if a.steps == 0 || !onGVisor() {
		code = fmt.Sprintf("large = None; count, large = %d, b'x' * (%d << 20); %s", a.steps, heldMemoryMB, code)
	}
	a.steps++
	result, err := a.api.Exec(ctx, a.sandbox, jobs.Job{Code: jobs.Text(code)})
	if client.IsGone(err) || err == nil && result.Status == jobs.StatusInfraError {
		a.close(ctx)
		return false
	}
	if want := fmt.Sprintln(a.steps, a.steps, heldMemoryMB); err != nil || result.Stdout != want {
		a.t.Errorf("a step came to %+v, %v; want %q", result, err, want)
	}
	return true
}

// fork moves the agent to a fork of its sandbox, and takes a step there. It reports whether no fault came between.
func (a *agent) fork(ctx context.Context) bool {
	snapshot, err := a.api.TakeSnapshot(ctx, a.sandbox, jobs.SnapshotRequest{})
	a.close(ctx)
	if err != nil {
		if !client.IsGone(err) && !strings.Contains(err.Error(), "worker") {
			a.t.Errorf("take a snapshot: %v", err)
		}
		return false
	}
	defer func() {
		// A repeat of a request whose answer was lost finds no snapshot.
		_, err := a.api.DeleteSnapshot(ctx, snapshot.ID)
		if problem, ok := errors.AsType[*jobs.Problem](err); err != nil && (!ok || problem.Status != http.StatusNotFound) {
			a.t.Errorf("delete a snapshot: %v", err)
		}
	}()
	opened, err := a.api.OpenSandbox(ctx, jobs.Job{Snapshot: snapshot.ID, IdleSeconds: 3600, Limits: jobs.Limits{WallSeconds: 120}})
	if err != nil {
		a.t.Errorf("open a fork: %v", err)
		return false
	}
	a.sandbox = opened.ID
	finished := a.work(ctx)
	if finished {
		a.forks++
	}
	return finished
}

func (a *agent) close(ctx context.Context) {
	if a.sandbox == "" {
		return
	}
	result, err := a.api.CloseSandbox(ctx, a.sandbox)
	if err == nil {
		result, err = a.api.Wait(ctx, a.sandbox)
	}
	// The sandbox of a worker that is lost while it closes ends as cancelled.
	lost := result.Status == jobs.StatusInfraError && strings.Contains(result.Message, "worker") || result.Status == jobs.StatusCancelled
	if err != nil || result.Status != jobs.StatusOK && !lost {
		a.t.Errorf("a sandbox came to %+v, %v", result, err)
	}
	a.sandbox = ""
}

// keepAgentsWorking has agents take steps in turn until finish is closed, and one of them fork in each round.
// It then waits on gVisor for one of their sandboxes to be paused, takes a last step in each, and closes them.
func keepAgentsWorking(ctx context.Context, t *testing.T, api *client.Client, finish <-chan struct{}) {
	agents := make([]*agent, heldSandboxes)
	for i := range agents {
		agents[i] = &agent{t: t, api: api, disk: i%2 == 1 && onGVisor()}
	}
	rounds := 0
	round := func() {
		rounds++
		for i, a := range agents {
			for ctx.Err() == nil && !t.Failed() {
				finished := a.work(ctx)
				if finished && i == rounds%len(agents) {
					finished = a.fork(ctx)
				}
				if finished {
					break
				}
			}
		}
	}
	for last := false; !last && ctx.Err() == nil; {
		select {
		case <-finish:
			last = true
		case <-time.After(2 * time.Second):
		}
		round()
	}
	if onGVisor() {
		awaitPause(ctx, t, api)
	}
	round()
	forks := 0
	for _, a := range agents {
		a.close(ctx)
		forks += a.forks
	}
	t.Logf("%d held sandboxes took %d rounds of steps, and went on in %d forks", len(agents), rounds, forks)
}

func awaitPause(ctx context.Context, t *testing.T, api *client.Client) {
	ctx, cancel := context.WithTimeout(ctx, kilntest.Timeout)
	defer cancel()
	for sleep.For(ctx, 200*time.Millisecond) {
		for sandbox, err := range api.Sandboxes(ctx, client.SandboxFilter{State: jobs.StateRunning}) {
			if err == nil && sandbox.Paused {
				return
			}
		}
	}
	t.Error("no sandbox was paused")
}
