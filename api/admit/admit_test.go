package admit_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"example.com/kiln/api/admit"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/registries"
	"example.com/kiln/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// must fails the test, by a panic that shows where, if a call did.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newGate(t *testing.T) (*admit.Gate, *storetest.Env) {
	env := storetest.New(t)
	demand := func(job *jobs.Job) (float64, int64) { return float64(job.Limits.CPUs), job.Limits.MemoryMB.Bytes() }
	return &admit.Gate{Store: env.Store, Redis: env.Conn, Bus: env.Bus, Languages: must(jobs.LoadLanguages("")), Demand: demand, Registries: &registries.Access{Store: env.Store}}, env
}

const goodJob = `{"language":"python","code":"print(1)"}`

func batchOf(job string, count int) string {
	return `{"jobs":[` + strings.Repeat(job+",", count-1) + job + "]}"
}

func count(t *testing.T, env *storetest.Env, from string) (rows int) {
	must(0, storetest.Connect(t, env.OwnerURL).QueryRow(t.Context(), "select count(*) from "+from).Scan(&rows))
	return rows
}

func problemOf(err error) jobs.Problem {
	if problem, ok := errors.AsType[*jobs.Problem](err); ok {
		return *problem
	}
	return jobs.Problem{Detail: fmt.Sprint("no problem document, but ", err)}
}

func TestABadBatchIsRefusedWholeWithItsField(t *testing.T) {
	gate, env := newGate(t)
	other, _ := env.NewTenant(t, store.Tenant{Name: "other"})
	blob := func(caller store.Caller, text string) string {
		return `{"blob":"` + must(gate.Blob(t.Context(), caller.Tenant.ID, strings.NewReader(text))) + `"}`
	}
	foreign := blob(other, "theirs")
	second := func(fields string) string {
		return `{"jobs":[` + goodJob + `,{"language":"python","code":""` + fields + "}]}"
	}
	for body, field := range map[string]string{
		"": "", "[]": "", "null": "", "{}": "jobs", `{"jobs":[]}`: "jobs", `{"jobs":{}}`: "jobs", `{"jobs":[null]}`: "jobs[0]",
		`{"job":[` + goodJob + "]}":                                     "job",
		`{"jobs":[` + goodJob + `],"jobs":[` + goodJob + "]}":           "jobs",
		`{"jobs":[` + goodJob + `],"tenant":"other"}`:                   "tenant",
		`{"jobs":[` + goodJob + `],"defaults":{"limit":1}}`:             "defaults.limit",
		`{"jobs":[` + goodJob + `],"defaults":{"secrets":{"A":"b"}}}`:   "jobs[0].secrets",
		`{"jobs":[` + goodJob + `]} {}`:                                 "",
		`{"jobs":[` + goodJob + `,{"code":`:                             "jobs[1].code",
		second(`,"code":""`):                                            "jobs[1].code",
		second(",\"name\":\"\xff\""):                                    "jobs[1].name",
		second(`,"limits":{"memory_mb":99999999}`):                      "jobs[1].limits.memory_mb",
		second(`,"secrets":{"A":"b"}`):                                  "jobs[1].secrets",
		second(`,"stdin":` + foreign):                                   "jobs[1].stdin",
		second(`,"cases":` + blob(env.Caller, `{"args":["a",null]}`)):   "jobs[1].cases[0].args[1]",
		second(`,"cases":` + foreign):                                   "jobs[1].cases",
		second(`,"cases":` + blob(env.Caller, "")):                      "jobs[1].cases",
		second(`,"cases":` + blob(env.Caller, "{}\n{\"stdinn\":\"\"}")): "jobs[1].cases[1].stdinn",
		second(`,"cases":` + blob(env.Caller, `{"stdin":`+foreign+"}")): "jobs[1].cases[0].stdin",

		second(`,"cases":` + blob(env.Caller, `{"group":"a"}`)):                           "jobs[1].cases",
		second(`,"groups":[{"name":"a"}],"cases":` + blob(env.Caller, "{}")):              "jobs[1].groups[0]",
		second(`,"checker":{"language":"bash","code":":","files":{"a":` + foreign + "}}"): "jobs[1].checker.files.a",
		second(`,"interactor":{"language":"bash","code":` + foreign + "}"):                "jobs[1].interactor.code",
	} {
		_, err := gate.Batch(t.Context(), env.Caller, "", strings.NewReader(body))
		if problem := problemOf(err); problem.Status != http.StatusBadRequest || problem.Field != field {
			t.Errorf("%q: want the field %q, got %+v", body, field, problem)
		}
	}
	if rows := count(t, env, "jobs") + count(t, env, "batches") + count(t, env, "audit"); rows != 0 {
		t.Errorf("%d rows were stored", rows)
	}
	broken := errors.New("the link broke")
	if _, err := gate.Batch(t.Context(), env.Caller, "", io.MultiReader(strings.NewReader(`{"jobs":[`), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("a broken body: %v", err)
	}
}

func TestWithNoWorkerABatchCannotMakeUpEndlessImages(t *testing.T) {
	gate, env := newGate(t)
	var list []string
	for i := range 257 {
		list = append(list, fmt.Sprintf(`{"image":"made-up-%d","command":["true"]}`, i))
	}
	submit := func(list []string) error {
		_, err := gate.Batch(t.Context(), env.Caller, "", strings.NewReader(`{"jobs":[`+strings.Join(list, ",")+"]}"))
		return err
	}
	if problem := problemOf(submit(list)); problem.Field != "jobs[256].image" {
		t.Errorf("got %+v", problem)
	}
	if err := submit(list[:256]); err != nil {
		t.Error(err)
	}
	if problem := problemOf(submit(list[255:])); problem.Field != "jobs[1].image" {
		t.Errorf("a later batch: %+v", problem)
	}
}

func TestTheFirstWorkerCountsAtOnce(t *testing.T) {
	gate, env := newGate(t)
	job := jobs.Job{Image: "made-up", Command: []string{"true"}}
	must(gate.Job(t.Context(), env.Caller, "", job))
	must(env.Store.Heartbeat(t.Context(), "w", store.Profile{Backend: jobs.IsolationGVisor}, time.Hour, nil))
	if _, err := gate.Job(t.Context(), env.Caller, "", job); problemOf(err).Field != "image" {
		t.Errorf("an image that the worker lacks: %v", err)
	}
}

// endless repeats a text for ever, and counts what was read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(buffer []byte) (int, error) {
	n := copy(buffer, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

func TestTooMuchIsRefusedWithoutReadingItAll(t *testing.T) {
	gate, env := newGate(t)
	for _, c := range []struct {
		head, repeat, field string
		most                int
	}{
		{`{"jobs":[{},{"code":"`, strings.Repeat("x", 1<<16), "jobs[1]", jobs.MaxJobBytes},
		{`{"jobs":[`, "{},", "jobs", 3 * jobs.MaxBatchJobs},
		{`{"jobs":[`, `{"code":"` + strings.Repeat("x", 1<<16) + `"},`, "", jobs.MaxBatchBytes},
	} {
		rest := &endless{text: c.repeat}
		_, err := gate.Batch(t.Context(), env.Caller, "", io.MultiReader(strings.NewReader(c.head), rest))
		if problem := problemOf(err); problem.Status != http.StatusRequestEntityTooLarge || problem.Field != c.field || rest.read > c.most+1<<20 {
			t.Errorf("%s: after %d bytes, %+v", c.head, rest.read, problem)
		}
	}
}

func TestDefaultsMayFollowTheJobsAndEqualInputsAreStoredOnce(t *testing.T) {
	gate, env := newGate(t)
	ctx, tenant := t.Context(), env.Caller.Tenant.ID
	large := strings.Repeat("x", 600_000)
	own := `{"code":"1","stdin":"` + large + `"},`
	cases := "[" + strings.Repeat(`{"stdin":"1","expected_stdout":"1"},`, 999) + "{}]"
	body := `{"jobs":[` + own + own + strings.Repeat(`{"code":"2"},`, 2500) + `{"name":"last","code":"3"}],` +
		`"defaults":{"language":"PY","files":{"data":"` + large + `"},"cases":` + cases + `},"name":"a\u0000"}`
	id := must(gate.Batch(ctx, env.Caller, "", strings.NewReader(body))).ID

	if batch := must(env.Store.Batch(ctx, tenant, id)); batch.Total != 2503 || batch.Name != "a\x00" {
		t.Errorf("the batch is %+v", batch)
	}
	last := must(env.Store.ResultsInOrder(ctx, tenant, id, 2502, 9))[0]
	job := must(env.Store.Job(ctx, tenant, last.ID))
	if job.Name != "last" || job.Language != "python" || string(must(env.Store.Blob(ctx, tenant, job.Files["data"].Blob))) != large ||
		len(must(jobs.ParseCases(must(env.Store.Blob(ctx, tenant, job.Cases.Blob))))) != 1000 {
		t.Errorf("the last job is %+v", job)
	}
	if blobs, fat := count(t, env, "blobs"), count(t, env, "jobs where length(spec) > 1000"); blobs != 2 || fat != 0 {
		t.Errorf("%d blobs, and %d jobs that hold their inputs", blobs, fat)
	}
	if detail := must(env.Store.Audit(ctx, tenant, last.ID))[0].Detail; detail["code"] != jobs.Digest([]byte("3")) {
		t.Errorf("the audit log has %v", detail)
	}
}

func TestAJobIsLeftAsItWasAndBlobsComeBackWhole(t *testing.T) {
	gate, env := newGate(t)
	ctx, tenant := t.Context(), env.Caller.Tenant.ID
	data := bytes.Repeat([]byte("\x00\xff1"), 1<<20)
	job := jobs.Job{Language: "python", Code: jobs.Text(""), Stdin: &jobs.Content{Data: data}}
	stored := must(env.Store.Job(ctx, tenant, must(gate.Job(ctx, env.Caller, "", job)).ID))
	if job.Stdin.Blob != "" || stored.Code == nil || stored.Stdin.Blob != jobs.Digest(data) {
		t.Errorf("stored %+v", stored)
	}
	for _, data := range [][]byte{data, data[1:], nil} {
		if got := must(env.Store.Blob(ctx, tenant, must(gate.Blob(ctx, tenant, bytes.NewReader(data))))); !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d", len(data), len(got))
		}
	}
	job.Args = []string{"\xff"}
	if _, err := gate.Job(ctx, env.Caller, "", job); problemOf(err).Status != http.StatusBadRequest {
		t.Errorf("an argument that is not text: %v", err)
	}
}

func TestConcurrentRepeatsGiveOneID(t *testing.T) {
	gate, env := newGate(t)
	ctx := t.Context()
	// At its cap after the first, a repeat must still get its answer.
	capped, _ := env.NewTenant(t, store.Tenant{Name: "capped", MaxQueued: 3})
	job := must(jobs.Parse([]byte(goodJob)))
	for _, submit := range []func() (admit.Receipt, error){
		func() (admit.Receipt, error) { return gate.Job(ctx, env.Caller, "key\x00", job) },
		func() (admit.Receipt, error) {
			return gate.Batch(ctx, capped, "key\x00", strings.NewReader(batchOf(goodJob, 3)))
		},
	} {
		var callers sync.WaitGroup
		receipts, firsts := make([]admit.Receipt, 16), 0
		for i := range receipts {
			callers.Go(func() { receipts[i] = must(submit()) })
		}
		callers.Wait()
		for _, receipt := range receipts {
			if receipt.ID != receipts[0].ID {
				t.Errorf("two ids: %s and %s", receipt.ID, receipts[0].ID)
			}
			if !receipt.Repeat {
				firsts++
			}
		}
		if firsts != 1 {
			t.Errorf("%d were first", firsts)
		}
	}
	job.Name = "another"
	if _, err := gate.Job(ctx, env.Caller, "key\x00", job); problemOf(err).Status != http.StatusConflict || count(t, env, "jobs") != 4 {
		t.Errorf("another body: %v", err)
	}
}

func TestTheCapOnQueuedJobsHoldsUnderConcurrency(t *testing.T) {
	gate, env := newGate(t)
	caller, _ := env.NewTenant(t, store.Tenant{Name: "capped", MaxQueued: 10})
	var callers sync.WaitGroup
	var refused atomic.Int64
	for range 8 {
		callers.Go(func() {
			_, err := gate.Batch(t.Context(), caller, "", strings.NewReader(batchOf(goodJob, 3)))
			if problem := problemOf(err); problem.Status == http.StatusTooManyRequests && problem.RetryAfterSeconds > 0 {
				refused.Add(1)
			}
		})
	}
	callers.Wait()
	if stored := count(t, env, "jobs"); stored != 9 || refused.Load() != 5 {
		t.Errorf("%d jobs stored, %d batches refused", stored, refused.Load())
	}
}

func TestATenantsFloorAndMaximumsApply(t *testing.T) {
	gate, env := newGate(t)
	gate.Maximums = jobs.Limits{WallSeconds: 5, MemoryMB: 100}
	caller, _ := env.NewTenant(t, store.Tenant{Name: "t", Isolation: jobs.IsolationFirecracker, MaxLimits: jobs.Limits{MemoryMB: 64}})
	job := must(jobs.Parse([]byte(goodJob)))
	stored := must(env.Store.Job(t.Context(), caller.Tenant.ID, must(gate.Job(t.Context(), caller, "", job)).ID))
	if stored.Isolation != jobs.IsolationFirecracker || stored.Limits.MemoryMB != 64 || stored.Limits.WallSeconds != 5 {
		t.Errorf("stored %+v", stored)
	}
}
