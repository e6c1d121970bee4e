package worker_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/kiln/api/admit"
	"example.com/kiln/api/watch"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/registries"
	"example.com/kiln/store/storetest"
	"example.com/kiln/worker"
	"example.com/kiln/worker/runner"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const (
	// testTimeout bounds every wait. It is reached only when a test fails.
	testTimeout = 2 * time.Minute
	shortLease  = 2 * time.Second
)

// must fails the test, by a panic that shows where, if a call did.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// rig is the whole durable path, with the tests' own runners in place of sandboxes.
type rig struct {
	*storetest.Env
	t     testing.TB
	gate  *admit.Gate
	watch *watch.Watcher
}

func newRig(t testing.TB) *rig { return rigOn(t, storetest.New(t)) }

func rigOn(t testing.TB, env *storetest.Env) *rig {
	r := &rig{Env: env, t: t, watch: watch.New(env.Store, env.Conn, env.Bus)}
	t.Cleanup(r.watch.Close)
	r.gate = &admit.Gate{Store: env.Store, Redis: env.Conn, Bus: env.Bus, Languages: must(jobs.LoadLanguages("")), Demand: runner.Demand, Registries: &registries.Access{Store: env.Store}}
	return r
}

type runFunc func(context.Context, runner.Task) (runner.Run, error)

func (f runFunc) Run(ctx context.Context, task runner.Task) (runner.Run, error) { return f(ctx, task) }

func (f runFunc) NewSession(task runner.Task) worker.Session {
	return &fakeSession{call: f, task: task}
}

// fakeSession calls a runFunc to open, and again for each step. It takes no memory.
type fakeSession struct {
	call   runFunc
	task   runner.Task
	opened runner.Run
}

func (s *fakeSession) Open(ctx context.Context) (err error) {
	s.opened, err = s.call(ctx, s.task)
	return err
}

func (s *fakeSession) Events() []jobs.AuditEvent    { return nil }
func (s *fakeSession) CanPause() bool               { return true }
func (s *fakeSession) MemoryInUse() int64           { return 0 }
func (s *fakeSession) Pause(context.Context) error  { return nil }
func (s *fakeSession) Resume(context.Context) error { return nil }
func (s *fakeSession) RaisePriority() func()        { return func() {} }
func (s *fakeSession) CPUTime() time.Duration       { return 0 }
func (s *fakeSession) Died() <-chan struct{}        { return nil }

func (s *fakeSession) Step(ctx context.Context, task runner.Task) (runner.Run, error) {
	return s.call(ctx, task)
}

func (s *fakeSession) Access() runner.Access { return runner.Access{Job: &s.task.Job} }
func (s *fakeSession) Err() error            { return nil }

func (s *fakeSession) Close(cause error) (runner.Run, error) {
	if cause != nil && cause.Error() == runner.Idled(&s.task.Job).Error() {
		s.opened.Outcome.Status, s.opened.Outcome.Message = jobs.StatusTimeout, cause.Error()
		return s.opened, nil
	}
	return s.opened, cause
}

// echo prints the job's name.
func echo(_ context.Context, task runner.Task) (run runner.Run, _ error) {
	run.Outcome.Status, run.Outcome.Stdout = jobs.StatusOK, task.Job.Name
	return run, nil
}

// startWorker starts a worker with one slot, as a node of its own, and returns when it is ready.
func (r *rig) startWorker(run runFunc, changes ...func(*worker.Config)) (w *worker.Worker, stop func()) {
	log := slog.New(slog.NewTextHandler(r.t.Output(), nil))
	redis := must(queue.Open(r.t.Context(), r.Redis.URL(), log))
	bus := notify.New(redis)
	config := worker.Config{
		Store: r.Store, Redis: redis, Bus: bus, Runner: run, Log: log,
		Backend: jobs.IsolationGVisor, Slots: 1, Resources: store.Resources{CPUs: 1024, MemoryBytes: 1 << 50},
		Images:  func(context.Context) (map[string]string, error) { return map[string]string{"base": "1"}, nil },
		Prepare: func(context.Context, string) error { return nil }, Preload: []string{"base"},
	}
	for _, change := range changes {
		change(&config)
	}
	w = worker.New(config)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		check(<-done)
		check(bus.Close())
		check(redis.Close())
	})
	r.t.Cleanup(stop)
	receive(r.t, w.Ready())
	return w, stop
}

func slots(n int) func(*worker.Config) { return func(c *worker.Config) { c.Slots = n } }
func quickLease(c *worker.Config)      { c.Lease = shortLease }

func named(name string) jobs.Job {
	return jobs.Job{Name: name, Language: "python", Code: jobs.Text("print(1)")}
}

func (r *rig) submit(job jobs.Job) string {
	return must(r.gate.Job(r.t.Context(), r.Caller, "", job)).ID
}

func (r *rig) submitBatch(caller store.Caller, job jobs.Job, count int) string {
	one := string(must(json.Marshal(job)))
	body := `{"jobs":[` + strings.Repeat(one+",", count-1) + one + "]}"
	return must(r.gate.Batch(r.t.Context(), caller, "", strings.NewReader(body))).ID
}

func (r *rig) now(id string) jobs.Result {
	return must(r.Store.Result(r.t.Context(), r.Caller.Tenant.ID, id))
}

func (r *rig) result(id string) jobs.Result {
	r.t.Helper()
	result := must(r.watch.Job(r.t.Context(), r.Caller.Tenant.ID, id, testTimeout))
	if result.State != jobs.StateDone {
		r.t.Fatalf("the job never ended: %+v", result.Progress)
	}
	return result
}

func (r *rig) batch(caller store.Caller, id string) jobs.BatchStatus {
	r.t.Helper()
	batch := must(r.watch.Batch(r.t.Context(), caller.Tenant.ID, id, testTimeout))
	if batch.State != jobs.StateDone {
		r.t.Fatalf("the batch never ended: %+v", batch)
	}
	return batch
}

func (r *rig) trail(id string) string {
	var kinds []string
	for _, event := range must(r.Store.Audit(r.t.Context(), r.Caller.Tenant.ID, id)) {
		kinds = append(kinds, string(event.Kind))
	}
	return strings.Join(kinds, " ")
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(testTimeout):
		t.Fatal("nothing came")
	}
	return value
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

// gatedRunner is a runner whose jobs say when they start, and end when the test lets them.
type gatedRunner struct {
	started chan string
	pass    chan struct{}
}

func newGatedRunner() gatedRunner { return gatedRunner{make(chan string, 10_000), make(chan struct{})} }

func (s gatedRunner) run(ctx context.Context, task runner.Task) (runner.Run, error) {
	s.started <- task.Job.Name
	run, _ := echo(ctx, task)
	select {
	case <-s.pass:
		return run, nil
	case <-ctx.Done():
		return run, ctx.Err()
	}
}
