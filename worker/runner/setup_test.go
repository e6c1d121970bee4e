package runner_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/worker/runner"
)

// datedArchive packs files in the order of their names, each a second older than the one before.
func datedArchive(files map[string]string, newest time.Time) *jobs.Content {
	var data bytes.Buffer
	writer := tar.NewWriter(&data)
	for i, name := range slices.Sorted(maps.Keys(files)) {
		_ = writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name])), ModTime: newest.Add(-time.Duration(i) * time.Second)})
		_, _ = io.WriteString(writer, files[name])
	}
	writer.Close()
	return &jobs.Content{Data: data.Bytes()}
}

func TestMakeRebuildsOnlyWhatACachedSetupDidNotSee(t *testing.T) {
	t.Parallel()
	// The set-up builds app from a stub, as one does to cache a project's dependencies.
	files := map[string]string{
		"Makefile":     "all: lib app\nlib: deps/a/lib.c\n\t@echo lib; cp $< $@\napp: main.c\n\t@echo app; cp $< $@\n",
		"deps/a/lib.c": "library",
		"main.c":       "real",
		"notes":        "",
	}
	past, future := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), time.Now().Add(time.Hour)
	inputs := map[string]string{"Makefile": files["Makefile"], "deps/a/lib.c": "library"}
	tenant := rand.Text()
	for i, place := range []func(*jobs.Job){
		func(job *jobs.Job) {
			job.Files = map[string]jobs.Content{}
			for name, text := range files {
				job.Files[name] = *jobs.Text(text)
			}
		},
		func(job *jobs.Job) { job.Archive = datedArchive(files, time.Unix(0, 0)) },
		func(job *jobs.Job) { job.Archive = datedArchive(files, past) },
		func(job *jobs.Job) {
			job.Archive, job.Overlay = datedArchive(files, past), datedArchive(inputs, future)
		},
	} {
		job := bash("make 2>&1; cat app; [ main.c -nt notes ] && echo ' in order' >&2; true",
			`"setup": {"inputs": ["Makefile", "./deps/"], "commands": [["sh", "-c", "echo stub >main.c; make"]]}`)
		place(&job)
		resolved := task(t, job)
		resolved.Tenant = tenant
		got := runTask(t, resolved)
		want{"stdout": "app\nreal"}.check(t, got.Outcome)
		if dated := i >= 2; dated && got.Outcome.Stderr == "" {
			t.Errorf("job %d: the archive's files lost their order", i)
		}
		if cached := got.Outcome.SetupOutput == ""; cached != (i > 0) {
			t.Errorf("job %d: the set-up said %q", i, got.Outcome.SetupOutput)
		}
	}
}

func TestSetupInputsTakeTheFilesOfADirectory(t *testing.T) {
	seen := func(inputs string) jobs.Job {
		return bash("cat ~/seen", `"files": {"a/b/c": "", "a/d": "", "ab": ""},
			"setup": {"inputs": [`+inputs+`], "commands": [["sh", "-c", "find . -type f | sort | xargs >~/seen"]]}`)
	}
	checkAll(t, map[string]example{
		"by name":   {seen(`"a"`), want{"stdout": "./a/b/c ./a/d\n"}},
		"by a glob": {seen(`"*/b"`), want{"stdout": "./a/b/c\n"}},
		"the whole": {seen(`"."`), want{"stdout": "./a/b/c ./a/d ./ab\n"}},
	})
}

func TestJobsShareAHangingSetupAndItsFailure(t *testing.T) {
	t.Parallel()
	tenant, submitted := rand.Text(), time.Now()
	var runs atomic.Int64
	began := make(chan string, 8)
	hanging := func(seconds jobs.Amount) runner.Task {
		job := bash("", `"setup": {"inputs": [], "commands": [["sleep", "1000"]]}`)
		job.Limits.SetupSeconds = seconds
		resolved := task(t, job)
		resolved.Tenant, resolved.Submitted = tenant, submitted
		resolved.SetupBegan = func(id string) func() {
			runs.Add(1)
			began <- id
			return func() {}
		}
		return resolved
	}
	first := hanging(600)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = shared.base.Run(ctx, first) // It is cancelled.
	}()
	defer func() { cancel(); <-ended }()
	id := <-began

	_, err := shared.base.Run(t.Context(), hanging(600))
	if pending, ok := errors.AsType[*runner.SetupPendingError](err); !ok || pending.ID != id {
		t.Errorf("a job with the same limits got %v", err)
	}
	timedOut := want{"status": "setup_error", "message": has("0.3 s (limits.setup_seconds)")}
	for range 3 {
		timedOut.check(t, runTask(t, hanging(0.3)).Outcome)
	}
	if runs.Load() != 2 {
		t.Errorf("under two limits, the set-up ran %d times", runs.Load())
	}
	submitted = time.Now()
	timedOut.check(t, runTask(t, hanging(0.3)).Outcome)
	if runs.Load() != 3 {
		t.Error("the set-up did not run for a job that came after its failure")
	}
}

func TestOneFailureOnTheNetworkFailsOneJob(t *testing.T) {
	t.Parallel()
	for failures, statuses := range map[int64]string{1: "setup_error ok ok", 1000: "setup_error setup_error setup_error"} {
		var requests atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) <= failures {
				w.WriteHeader(http.StatusBadGateway)
			}
		}))
		defer server.Close()
		resolved := task(t, bash("", `"setup": {"inputs": [], "commands": [["curl", "-fsS", "`+server.URL+`"]], "network": {"allow": ["`+server.Listener.Addr().String()+`"]}}`))
		resolved.Submitted = time.Now()
		var got []string
		for range 3 {
			outcome := runTask(t, resolved).Outcome
			got = append(got, string(outcome.Status))
			if outcome.Status != jobs.StatusOK && !strings.Contains(outcome.SetupOutput, "502") {
				t.Errorf("the set-up said %q", outcome.SetupOutput)
			}
		}
		if strings.Join(got, " ") != statuses || requests.Load() != 2 {
			t.Errorf("after %d requests the jobs came to %q, want %q", requests.Load(), got, statuses)
		}
	}
}
