package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/store/storetest"
)

// snapshotRig is a stack with a held sandbox that has files, a secret and a running server.
type snapshotRig struct {
	*kilntest.Stack
	ctx     context.Context
	sandbox string
}

const (
	// countingServer answers each line on a FIFO with how many it has had, and with the secret that it was started with.
	countingServer = `mkfifo ask answer; (n=0; while read <ask; do echo "$((++n)) $KEY" >answer; done) >/dev/null 2>&1 &`
	// installCompiler adds a gcc that shows which files it sees, and fails.
	installCompiler = `mkdir -p ~/.local/bin; echo 'echo the snapshot has $(cat notes); exit 1' >~/.local/bin/gcc; chmod +x ~/.local/bin/gcc; `
	askServer       = `timeout 20 bash -c 'echo >ask; cat answer'`
)

func TestSnapshots(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*kilntest.Timeout)
	defer cancel()
	r := &snapshotRig{Stack: kilntest.Up(t, "--slots", "3", "--drain", "1s", "--egress-allow", "127.0.0.1", "--bucket", "none"), ctx: ctx}
	r.sandbox = r.open(t, jobs.Job{
		Files: map[string]jobs.Content{"notes": {Data: []byte("base\n")}}, Env: map[string]string{"COLOUR": "red"},
		Secrets: map[string]string{"KEY": "hunter2"}, Limits: jobs.Limits{MemoryMB: 256},
	})
	r.expectStep(t, r.sandbox, installCompiler+countingServer+askServer, "1 ***\n")
	r.shell(t, r.sandbox, "kept=yes")
	snapshot := r.take(t, r.sandbox, jobs.SnapshotRequest{Name: "ready"}, client.WithIdempotencyKey("once"))
	if !snapshot.Processes || snapshot.Bytes == 0 || snapshot.Name != "ready" || snapshot.SandboxID != r.sandbox {
		t.Fatalf("the snapshot is %+v", snapshot)
	}
	if again := r.take(t, r.sandbox, jobs.SnapshotRequest{Name: "ready"}, client.WithIdempotencyKey("once")); again != snapshot {
		t.Errorf("a repeat gave %+v", again)
	}
	r.expectStep(t, r.sandbox, "echo later >notes; "+askServer, "2 ***\n")

	t.Run("patches", func(t *testing.T) { r.patches(t, snapshot.ID) })
	t.Run("cases and compilers", func(t *testing.T) { r.cases(t, snapshot.ID) })
	t.Run("held fork", func(t *testing.T) { r.heldFork(t, snapshot.ID) })
	t.Run("closed meanwhile", r.closedMeanwhile)
	t.Run("a fork's shell", func(t *testing.T) {
		fork := r.open(t, jobs.Job{Snapshot: snapshot.ID, Env: map[string]string{"COLOUR": "blue"}})
		defer r.close(t, fork)
		if got := r.shell(t, fork, `echo "$kept $COLOUR ${KEY-unset}"`); got != "yes blue unset\n" {
			t.Errorf("it printed %q", got)
		}
	})
	t.Run("limits", func(t *testing.T) { r.limits(t, snapshot.ID) })
	t.Run("network", r.network)
	t.Run("refusals", func(t *testing.T) { r.refusals(t, snapshot.ID) })
	t.Run("root and a disk", r.rootAndDisk)
	t.Run("layers", r.layers)
	t.Run("quota and expiry", r.quotaAndExpiry)
	r.restartAndDelete(t, snapshot.ID)
}

func (r *snapshotRig) open(t *testing.T, spec jobs.Job) string {
	t.Helper()
	opened, err := r.Client.OpenSandbox(r.ctx, spec)
	if err != nil {
		t.Fatal(err)
	}
	return opened.ID
}

func (r *snapshotRig) shell(t *testing.T, sandbox, text string) (stdout string) {
	t.Helper()
	result, err := r.Client.Exec(r.ctx, sandbox, jobs.Job{Shell: text})
	if err != nil {
		t.Fatal(err)
	}
	return result.Stdout
}

func (r *snapshotRig) close(t *testing.T, sandbox string) {
	t.Helper()
	if _, err := r.Client.CloseSandbox(r.ctx, sandbox); err != nil {
		t.Fatal(err)
	}
}

func (r *snapshotRig) take(t *testing.T, sandbox string, request jobs.SnapshotRequest, options ...client.Option) jobs.Snapshot {
	t.Helper()
	snapshot, err := r.Client.TakeSnapshot(r.ctx, sandbox, request, options...)
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func (r *snapshotRig) expectStep(t *testing.T, sandbox, line, want string) jobs.Result {
	t.Helper()
	result, err := r.Client.Exec(r.ctx, sandbox, shellStep(line))
	if err != nil || !result.Good() || result.Stdout != want {
		t.Fatalf("%s gave %+v, %v; want %q", line, result.Execution, err, want)
	}
	return result
}

func fromSnapshot(snapshot, line string) jobs.Job {
	job := shellStep(line)
	job.Snapshot = snapshot
	return job
}

func (r *snapshotRig) expectJob(t *testing.T, job jobs.Job, want string) jobs.Result {
	t.Helper()
	result, err := r.Client.Run(r.ctx, job)
	if err != nil || !result.Good() || result.Stdout != want {
		t.Fatalf("%q gave %+v, %v; want %q", job.Command, result.Outcome, err, want)
	}
	return result
}

func expectProblem(t *testing.T, err error, status int, field string) {
	t.Helper()
	if problem, ok := errors.AsType[*jobs.Problem](err); !ok || problem.Status != status || problem.Field != field {
		t.Errorf("got %v; want %d on the field %q", err, status, field)
	}
}

// dirs returns the directories that the worker has for a snapshot, whose id may be a glob.
func (r *snapshotRig) dirs(snapshot string) []string {
	found, _ := filepath.Glob(filepath.Join(r.Dir, "snapshots", "*", snapshot))
	return found
}

func (r *snapshotRig) patches(t *testing.T, snapshot string) {
	batch := jobs.Batch{Defaults: new(fromSnapshot(snapshot, `cat patch >>notes; cat notes; echo "$COLOUR [$KEY]"; `+askServer+`; od -An -N16 -tx8 /dev/urandom >&2`))}
	for i := range 10 {
		batch.Jobs = append(batch.Jobs, jobs.Job{Files: map[string]jobs.Content{"patch": {Data: fmt.Appendln(nil, "patch", i)}}})
	}
	submitted, err := r.Client.SubmitBatch(r.ctx, batch)
	if err != nil {
		t.Fatal(err)
	}
	random := map[string]bool{}
	for finished, err := range r.Client.Results(r.ctx, submitted.ID) {
		result := finished.Result
		want := fmt.Sprintf("base\npatch %d\nred []\n2 ***\n", len(random))
		if err != nil || !result.Good() || result.Stdout != want || result.Message != "" || random[result.Stderr] {
			t.Fatalf("got %+v, %v; want %q and random bytes of its own", result.Execution, err, want)
		}
		random[result.Stderr] = true
	}
	if len(random) != 10 {
		t.Errorf("%d jobs ran", len(random))
	}
}

func (r *snapshotRig) cases(t *testing.T, snapshot string) {
	want := &jobs.Content{Data: []byte("base\nmore\n")}
	job := jobs.Job{
		Snapshot: snapshot, Language: "python", Code: &jobs.Content{Data: []byte("print('more', file=open('notes', 'a'), flush=True)\nprint(open('notes').read())")},
		Cases:   &jobs.Cases{List: []jobs.Case{{ExpectedStdout: want}, {ExpectedStdout: want}}},
		Checker: &jobs.Checker{Language: "bash", Code: jobs.Content{Data: []byte(`test ! -e notes && test "$(cat "$2")" = "$(cat "$3")"`)}},
	}
	if result := r.expectJob(t, job, ""); result.Verdict != jobs.VerdictPassed {
		t.Errorf("the cases gave %+v", result.Outcome)
	}
	compiled, err := r.Client.Run(r.ctx, jobs.Job{Snapshot: snapshot, Language: "c", Code: &jobs.Content{Data: []byte("int main() {}")}})
	if err != nil || compiled.Status != jobs.StatusCompileError || !strings.Contains(compiled.CompileOutput, "the snapshot has base") {
		t.Errorf("the snapshot's compiler gave %+v, %v", compiled.Outcome, err)
	}
}

// heldFork also takes a snapshot of the fork, with only its files.
func (r *snapshotRig) heldFork(t *testing.T, snapshot string) {
	fork := r.open(t, jobs.Job{Snapshot: snapshot})
	defer r.close(t, fork)
	r.expectStep(t, fork, "echo fork >>notes; echo hunter2 >leak; "+askServer, "2 ***\n")
	created := r.Command("snapshot", "create", fork, "--files-only", "--name", "second").Run(t)
	second, err := r.Client.Snapshot(r.ctx, strings.TrimSpace(created.Stdout))
	if err != nil || second.Processes {
		t.Fatalf("kiln snapshot create gave %+v, and then %+v, %v", created, second, err)
	}
	r.expectJob(t, fromSnapshot(second.ID, "cat notes leak"), "base\nfork\n***\n")

	if listed := r.Command("snapshot", "list", fork).Run(t); !strings.Contains(listed.Stdout, second.ID) || strings.Contains(listed.Stdout, snapshot) {
		t.Errorf("kiln snapshot list: %+v", listed)
	}
	if removed := r.Command("snapshot", "rm", second.ID).Run(t); removed.Code != 0 {
		t.Errorf("kiln snapshot rm: %+v", removed)
	}
}

func (r *snapshotRig) limits(t *testing.T, snapshot string) {
	slow := fromSnapshot(snapshot, "sleep 600")
	slow.Limits.WallSeconds = 0.2
	large := fromSnapshot(snapshot, `python3 -c 'import time; data = b"x" * (400 << 20); time.sleep(20)'`)
	for want, job := range map[jobs.Status]jobs.Job{jobs.StatusTimeout: slow, jobs.StatusMemoryLimit: large} {
		if result, err := r.Client.Run(r.ctx, job); err != nil || result.Status != want {
			t.Errorf("got %+v, %v; want %s", result.Execution, err, want)
		}
	}
}

// network shows that a saved process has the network of its fork, and not that of the original.
func (r *snapshotRig) network(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "reached") }))
	defer site.Close()
	network := &jobs.Network{Allow: []string{site.Listener.Addr().String()}}
	r.Command("tenant", "update", "default", "--network-allow", network.Allow[0]).Run(t)
	sandbox := r.open(t, jobs.Job{Network: network, Limits: jobs.Limits{MemoryMB: 256}})
	defer r.close(t, sandbox)
	fetch := `curl -sf --noproxy '' -x "$http_proxy" ` + site.URL + ` || echo denied`
	r.expectStep(t, sandbox, `mkfifo ask answer; (while read <ask; do { `+fetch+`; } >answer; done) >/dev/null 2>&1 &`+askServer, "reached\n")
	snapshot := r.take(t, sandbox, jobs.SnapshotRequest{})

	job := fromSnapshot(snapshot.ID, askServer)
	r.expectJob(t, job, "denied\n")
	job.Network = network
	r.expectJob(t, job, "reached\n")
	if _, err := r.Client.DeleteSnapshot(r.ctx, snapshot.ID); err != nil {
		t.Fatal(err)
	}
}

func (r *snapshotRig) refusals(t *testing.T, snapshot string) {
	for field, job := range map[string]jobs.Job{
		"image": {Image: "other"}, "user": {User: jobs.UserRoot}, "workdir": {Workdir: "/tmp"}, "writable": {Writable: []string{"/usr"}},
		"limits.memory_mb": {Limits: jobs.Limits{MemoryMB: 512}}, "setup": {Setup: &jobs.Setup{Commands: [][]string{{"true"}}}},
		"snapshot": {Snapshot: "unknown"}, "isolation": {Isolation: jobs.IsolationFirecracker},
	} {
		_, err := r.Client.Submit(r.ctx, job.Over(fromSnapshot(snapshot, "true")))
		expectProblem(t, err, http.StatusBadRequest, field)
	}
	_, err := r.Client.Exec(r.ctx, r.sandbox, fromSnapshot(snapshot, "true"))
	expectProblem(t, err, http.StatusBadRequest, "snapshot")
	_, err = r.Client.TakeSnapshot(r.ctx, r.sandbox, jobs.SnapshotRequest{KeepSeconds: 1e9})
	expectProblem(t, err, http.StatusBadRequest, "keep_seconds")

	r.Command("tenant", "create", "other").Run(t)
	other, err := client.New(client.Config{URL: r.Vars["KILN_URL"], Token: strings.TrimSpace(r.Command("key", "create", "other").Run(t).Stdout)})
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	_, err = other.Submit(r.ctx, fromSnapshot(snapshot, "true"))
	expectProblem(t, err, http.StatusBadRequest, "snapshot")
	_, err = other.Snapshot(r.ctx, snapshot)
	expectProblem(t, err, http.StatusNotFound, "")
	_, err = other.DeleteSnapshot(r.ctx, snapshot)
	expectProblem(t, err, http.StatusNotFound, "")
	_, err = other.TakeSnapshot(r.ctx, r.sandbox, jobs.SnapshotRequest{})
	expectProblem(t, err, http.StatusNotFound, "")
	for listed, err := range other.Snapshots(r.ctx, "") {
		t.Errorf("another tenant listed %+v, %v", listed, err)
	}
}

func (r *snapshotRig) rootAndDisk(t *testing.T) {
	sandbox := r.open(t, jobs.Job{User: jobs.UserRoot, Writable: []string{"/"}, Limits: jobs.Limits{MemoryMB: 256}})
	defer r.close(t, sandbox)
	r.expectStep(t, sandbox, "echo set >/etc/setting; chown 7 /etc/setting; rm /etc/issue", "")
	for _, processes := range []bool{true, false} {
		snapshot := r.take(t, sandbox, jobs.SnapshotRequest{Processes: &processes})
		r.expectJob(t, fromSnapshot(snapshot.ID, "id -u; cat /etc/setting; stat -c %u /etc/setting /etc/passwd; test ! -e /etc/issue"), "0\nset\n7\n0\n")
		if _, err := r.Client.DeleteSnapshot(r.ctx, snapshot.ID); err != nil {
			t.Fatal(err)
		}
	}
}

// layers shows that a job mounts the snapshot's files unless it would miss a process.
func (r *snapshotRig) layers(t *testing.T) {
	sandbox := r.open(t, jobs.Job{Writable: []string{"/"}, Limits: jobs.Limits{MemoryMB: 256, DiskMB: 400}})
	defer r.close(t, sandbox)
	r.expectStep(t, sandbox, "echo a >f; touch -d @1000000000 f; git init -q; git add f", "")
	for _, test := range []struct{ before, how string }{{"head -c 30M /dev/zero | tr '\\0' x >/opt/large", "layer"}, {"sleep 600 >/dev/null 2>&1 &", "restored"}} {
		r.expectStep(t, sandbox, test.before, "")
		snapshot := r.take(t, sandbox, jobs.SnapshotRequest{})
		job := fromSnapshot(snapshot.ID, "git diff-files --quiet && tail -c 3 /opt/large && rm /opt/large")
		r.expectJob(t, job, "xxx")
		trail, err := r.Client.Audit(r.ctx, r.expectJob(t, job, "xxx").ID)
		if !slices.ContainsFunc(trail, func(event jobs.AuditEvent) bool { return event.Detail[test.how] == true }) {
			t.Errorf("the trail lacks %q: %+v, %v", test.how, trail, err)
		}
		if _, err := r.Client.DeleteSnapshot(r.ctx, snapshot.ID); err != nil {
			t.Fatal(err)
		}
	}
}

func (r *snapshotRig) quotaAndExpiry(t *testing.T) {
	for _, quota := range [][]string{{"--max-snapshots", "1"}, {"--max-snapshots", "0", "--max-snapshot-mb", "1"}} {
		r.Command(append([]string{"tenant", "update", "default"}, quota...)...).Run(t)
		_, err := r.Client.TakeSnapshot(r.ctx, r.sandbox, jobs.SnapshotRequest{})
		expectProblem(t, err, http.StatusConflict, "")
	}
	// This one is admitted, and turns out too large.
	r.expectStep(t, r.sandbox, "head -c 70M /dev/urandom >large", "")
	r.Command("tenant", "update", "default", "--max-snapshot-mb", "64").Run(t)
	_, err := r.Client.TakeSnapshot(r.ctx, r.sandbox, jobs.SnapshotRequest{})
	if err == nil || !strings.Contains(err.Error(), "was not kept") {
		t.Errorf("a snapshot over the quota gave %v", err)
	}
	r.expectStep(t, r.sandbox, "rm large; "+askServer, "3 ***\n")

	_, err = r.Client.TakeSnapshot(r.ctx, r.sandbox, jobs.SnapshotRequest{KeepSeconds: 1e-6, Processes: new(false)})
	expectProblem(t, err, http.StatusGone, "")
	kilntest.Eventually(t, "only the first snapshot is on disk", func() bool { return len(r.dirs("*-*")) == 1 })
}

// restartAndDelete restarts the worker, first as if it had been upgraded, and then without the snapshot's directory.
func (r *snapshotRig) restartAndDelete(t *testing.T, snapshot string) {
	r.close(t, r.sandbox)
	dir := r.dirs(snapshot)[0]
	r.Stop()
	if err := os.WriteFile(filepath.Join(dir, "checkpoint", "kiln-build"), []byte("another"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.Restart()
	if result := r.expectJob(t, fromSnapshot(snapshot, "cat notes"), "base\n"); !strings.Contains(result.Message, "without its processes") {
		t.Errorf("after an upgrade, the message is %q", result.Message)
	}
	fork := r.open(t, jobs.Job{Snapshot: snapshot})
	if result := r.expectStep(t, fork, "cat notes", "base\n"); !strings.Contains(result.Message, "without its processes") {
		t.Errorf("after an upgrade, the first step's message is %q", result.Message)
	}
	r.close(t, fork)

	r.Stop()
	if err := os.RemoveAll(filepath.Dir(dir)); err != nil {
		t.Fatal(err)
	}
	r.Restart()
	queued, err := r.Client.Submit(r.ctx, fromSnapshot(snapshot, "true"))
	if err != nil || !strings.Contains(queued.Waiting, "no running worker has the snapshot") {
		t.Fatalf("without the directory, the job is %+v, %v", queued.Progress, err)
	}
	if _, err := r.Client.DeleteSnapshot(r.ctx, snapshot); err != nil {
		t.Fatal(err)
	}
	if result, err := r.Client.Wait(r.ctx, queued.ID); err != nil || result.Status != jobs.StatusCancelled || !strings.Contains(result.Message, "deleted") {
		t.Errorf("after the deletion, the job is %+v, %v", result.Execution, err)
	}
}

// closedMeanwhile closes a sandbox while a lock keeps its worker from storing its snapshot.
func (r *snapshotRig) closedMeanwhile(t *testing.T) {
	sandbox, db := r.open(t, jobs.Job{}), storetest.Connect(t, r.Vars["KILN_DATABASE_URL"])
	if _, err := db.Exec(r.ctx, "begin; lock table snapshots in share mode"); err != nil {
		t.Fatal(err)
	}
	failure := make(chan error)
	go func() {
		_, err := r.Client.TakeSnapshot(r.ctx, sandbox, jobs.SnapshotRequest{})
		failure <- err
	}()
	kilntest.Eventually(t, "the worker waits for the lock", func() (waits bool) {
		return db.QueryRow(r.ctx, `
			select true from pg_stat_clear_snapshot(), pg_stat_activity
			where wait_event_type = 'Lock' and query like '%insert into snapshots%'`).Scan(&waits) == nil
	})
	if _, err := r.Client.CloseSandbox(r.ctx, sandbox); err != nil {
		t.Error(err)
	}
	if err := <-failure; err == nil || !strings.Contains(err.Error(), "The sandbox was closed") {
		t.Errorf("the snapshot came to %v", err)
	}
}
