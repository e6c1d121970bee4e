package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(kilntest.WithServer{M: m}) }

// faulty connects to a server that misbehaves on cue. Package api tests the client against the real one.
func faulty(t *testing.T, config client.Config, answer func(call int, w http.ResponseWriter, r *http.Request)) *client.Client {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { answer(int(calls.Add(1)), w, r) }))
	t.Cleanup(server.Close)
	config.URL, config.Token = server.URL+"/", "key"
	c, err := client.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestFromEnv(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name": %q}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	t.Setenv("KILN_URL", "")
	if _, err := client.FromEnv(); err == nil || !strings.Contains(err.Error(), "KILN_URL") {
		t.Errorf("without the variable: %v", err)
	}
	t.Setenv("KILN_URL", server.URL)
	t.Setenv("KILN_TOKEN", "key")
	c, err := client.FromEnv()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if result, err := c.Job(t.Context(), "id"); result.Name != "Bearer key" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestASubmissionIsRepeatedWithTheSameKeyAndBody(t *testing.T) {
	seen := make(chan string, 4)
	c := faulty(t, client.Config{RetryFor: time.Minute}, func(call int, w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- r.Header.Get("Idempotency-Key") + " " + string(body)
		switch call {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
		default:
			fmt.Fprint(w, `{"id":"j","state":"queued","added_later":1}`)
		}
	})
	job := jobs.Job{Command: []string{"true"}, Env: map[string]string{"a": "", "b": "", "c": ""}}
	for range 2 {
		if result, err := c.Submit(t.Context(), job); err != nil || result.ID != "j" {
			t.Fatalf("got %+v, %v", result, err)
		}
	}
	if first, second, third, other := <-seen, <-seen, <-seen, <-seen; first != second || first != third || first == other {
		t.Errorf("three tries and a new submission were:\n%s\n%s\n%s\n%s", first, second, third, other)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var pause time.Duration
	c := faulty(t, client.Config{OnRetry: func(_ error, d time.Duration) { pause = d; cancel() }}, func(_ int, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "40")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	if _, err := c.Job(ctx, "j"); !errors.Is(err, context.Canceled) || pause < 40*time.Second {
		t.Errorf("planned a pause of %v, and ended with %v", pause, err)
	}
}

func TestARefusalIsAProblemAndIsNotRepeated(t *testing.T) {
	c := faulty(t, client.Config{}, func(call int, w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"detail":"call %d","field":"code"}`, call)
	})
	_, err := c.Run(t.Context(), jobs.Job{})
	var problem *jobs.Problem
	if !errors.As(err, &problem) || *problem != (jobs.Problem{Status: 400, Detail: "call 1", Field: "code"}) {
		t.Errorf("got %#v", err)
	}
}

func TestAStreamResumesAfterItsLastWholeLine(t *testing.T) {
	c := faulty(t, client.Config{}, func(_ int, w http.ResponseWriter, r *http.Request) {
		next, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
		fmt.Fprintf(w, `  {"id":"j%d","state":"done","status":"ok","index":%[1]d,"cursor":"%d"}`+"\n", next, next+1)
		if next < 2 {
			fmt.Fprint(w, `{"id":"cut`)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	})
	var got []string
	for line, err := range c.Results(t.Context(), "b") {
		got = append(got, fmt.Sprintf("%d %s %s %v", line.Index, line.Result.ID, line.Result.Status, err))
	}
	if want := []string{"0 j0 ok <nil>", "1 j1 ok <nil>", "2 j2 ok <nil>"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestEventsResumeWhenTheyEndBeforeTheJob(t *testing.T) {
	c := faulty(t, client.Config{}, func(_ int, w http.ResponseWriter, r *http.Request) {
		next, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
		fmt.Fprintf(w, ": heartbeat\ndata: {\"type\":%q,\"cursor\":\"%d\"}\n\n", []string{"stdout", "stderr", "done"}[next], next+1)
	})
	for want, events := range map[string]iter.Seq2[jobs.Event, error]{
		"stdout <nil>, stderr <nil>, done <nil>": c.Events(t.Context(), "j"), "stdout <nil>": c.EventsSoFar(t.Context(), "j"),
	} {
		var got []string
		for event, err := range events {
			got = append(got, fmt.Sprintf("%s %v", event.Type, err))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestAStreamThatAlwaysBreaksEndsInAnError(t *testing.T) {
	c := faulty(t, client.Config{RetryFor: 200 * time.Millisecond}, func(_ int, w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	var last error
	for _, last = range c.Results(t.Context(), "b") {
	}
	if !errors.Is(last, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", last)
	}
}

func TestArtifactsStayInTheirDirectory(t *testing.T) {
	c := faulty(t, client.Config{}, func(_ int, w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "data") })
	outside := t.TempDir()
	dir := filepath.Join(outside, "out")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Symlink(outside, filepath.Join(dir, "linked"))); err != nil {
		t.Fatal(err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	save := func(id, path, content string) error {
		result := jobs.Result{Progress: jobs.Progress{ID: id}}
		result.Artifacts = []jobs.Artifact{{Path: path, SHA256: strings.TrimPrefix(jobs.Digest([]byte(content)), "sha256:")}}
		return c.SaveArtifacts(t.Context(), result, root)
	}

	for _, bad := range [][3]string{{"j", "../../x", "data"}, {"j", outside + "/x", "data"}, {"..", "x", "data"}, {"linked", "x", "data"}, {"j", "x", "other"}} {
		if save(bad[0], bad[1], bad[2]) == nil {
			t.Errorf("saved %q", bad)
		}
	}
	if entries, _ := os.ReadDir(outside); len(entries) != 1 {
		t.Errorf("outside are %v", entries)
	}
	err = save("j", "a/b c.txt", "data")
	if data, _ := root.ReadFile("j/a/b c.txt"); err != nil || string(data) != "data" {
		t.Errorf("got %q, %v", data, err)
	}
}

func TestTheClientImportsNoServerCode(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(string(output)) {
		ours := strings.HasPrefix(name, "example.com/kiln/") && name != "example.com/kiln/jobs" && name != "example.com/kiln/client"
		if ours || strings.Contains(name, "redis") || strings.Contains(name, "pgx") || strings.Contains(name, "huma") {
			t.Errorf("the client imports %s", name)
		}
	}
}
