package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/container"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/gvisor"
	"example.com/kiln/sandbox/image"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/worker/runner"
	"example.com/kiln/worker/runner/setupcache"
)

const runnerSlots = 2

// shared has the runners that all tests use. They run on real gVisor, and sharing them lets tests reach snapshots and spares.
var shared struct {
	// A backend keeps few snapshots, and is slow to make again one that it has dropped.
	// So the base image, the other images and the tests of warm starts each have their own.
	base, toolchains, warm *runner.Runner
	// containers is the one runner on another backend.
	containers *runner.Runner

	baseBackend sandbox.Backend
	languages   *jobs.Languages
	closers     []func() error
}

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(closing{m})
}

type closing struct{ *testing.M }

func (m closing) Run() int {
	code := m.M.Run()
	for i := len(shared.closers) - 1; i >= 0; i-- {
		if err := shared.closers[i](); err != nil {
			fmt.Println(err)
			code = 1
		}
	}
	return code
}

var startShared = sync.OnceValue(func() error {
	dir, err := os.MkdirTemp("", "kiln-runner-test")
	if err != nil {
		return err
	}
	shared.closers = append(shared.closers, func() error { return os.RemoveAll(dir) })
	agent := filepath.Join(dir, "kiln-agent")
	if err := sandboxtest.BuildAgent(context.Background(), agent); err != nil {
		return err
	}
	images, err := image.Open("", nil)
	if err != nil {
		return err
	}
	shared.closers = append(shared.closers, images.Close)
	shared.languages, err = jobs.LoadLanguages("testdata/languages")
	if err != nil {
		return err
	}
	for _, r := range []**runner.Runner{&shared.base, &shared.toolchains, &shared.warm, &shared.containers} {
		var backend sandbox.Backend
		if r == &shared.containers {
			backend, err = container.New(container.Config{Agent: agent})
		} else {
			backend, err = gvisor.New(gvisor.Config{Agent: agent})
		}
		if err != nil {
			return err
		}
		if r == &shared.base {
			shared.baseBackend = backend
		}
		*r = runner.New(runner.Config{
			Backend: backend, Images: images, Languages: shared.languages, Slots: runnerSlots,
			Egress: egress.Config{Addresses: egress.AddressPolicy{Private: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}},
			Setups: setupcache.New(filepath.Join(dir, "setups"), 0),
		})
		shared.closers = append(shared.closers, backend.Close, func() error { (*r).Close(); return nil })
	}
	return nil
})

func runnerFor(image string) *runner.Runner {
	if image == jobs.DefaultImage {
		return shared.base
	}
	return shared.toolchains
}

// task resolves a job as admission would. Unless the job sets them, its time limits are so long that a busy host cannot exceed them.
func task(t *testing.T, job jobs.Job) runner.Task {
	t.Helper()
	sandboxtest.NeedRoot(t)
	if err := startShared(); err != nil {
		sandboxtest.Missing(t, "%v", err)
	}
	job.Limits = job.Limits.Over(jobs.Limits{WallSeconds: 300, CompileSeconds: 300})
	job, err := jobs.Rules{Languages: shared.languages}.Resolve(job)
	if err != nil {
		t.Fatal(err)
	}
	return runner.Task{Job: job, Blob: func(context.Context, string) ([]byte, error) { return nil, errors.New("no blobs") }}
}

func runTask(t *testing.T, task runner.Task) runner.Run {
	t.Helper()
	return runOn(t, runnerFor(task.Job.Image), task)
}

func runOn(t *testing.T, r *runner.Runner, task runner.Task) runner.Run {
	t.Helper()
	run, err := r.Run(t.Context(), task)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func run(t *testing.T, job jobs.Job) runner.Run {
	t.Helper()
	return runTask(t, task(t, job))
}

// program returns a job. more holds further fields, as the inside of a JSON object.
func program(language, code, more string) jobs.Job {
	job, err := jobs.Parse([]byte("{" + more + "}"))
	if err != nil {
		panic(err)
	}
	job.Language, job.Code = language, jobs.Text(code)
	return job
}

func python(code, more string) jobs.Job { return program("python", code, more) }
func bash(code, more string) jobs.Job   { return program("bash", code, more) }

func withTests(job jobs.Job, tests string) jobs.Job {
	job.Tests = jobs.Text(tests)
	return job
}

// want maps dotted paths in a result's JSON to their values. nil means absent.
type want map[string]any

// has matches text that contains it.
type has string

func (w want) check(t *testing.T, outcome jobs.Outcome) {
	t.Helper()
	text, err := json.Marshal(jobs.Result{Progress: jobs.Progress{State: jobs.StateDone}, Outcome: outcome})
	if err != nil {
		t.Fatal(err)
	}
	var result any
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	if err := decoder.Decode(&result); err != nil {
		t.Fatal(err)
	}
	for path, wanted := range w {
		got := dig(result, path)
		part, partial := wanted.(has)
		if partial && !strings.Contains(fmt.Sprint(got), string(part)) || !partial && fmt.Sprint(got) != fmt.Sprint(wanted) {
			t.Errorf("%s is %.300q, want %.300q\n%.2000s", path, fmt.Sprint(got), fmt.Sprint(wanted), text)
		}
	}
}

func dig(value any, path string) any {
	for step := range strings.SplitSeq(path, ".") {
		switch container := value.(type) {
		case map[string]any:
			value = container[step]
		case []any:
			value = nil
			for i, item := range container {
				if fmt.Sprint(i) == step {
					value = item
				}
			}
		default:
			return nil
		}
	}
	return value
}

type example struct {
	job  jobs.Job
	want want
}

func checkAll(t *testing.T, examples map[string]example) {
	t.Helper()
	for name, example := range examples {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			example.want.check(t, run(t, example.job).Outcome)
		})
	}
}
