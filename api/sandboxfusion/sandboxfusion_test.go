package sandboxfusion

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"example.com/kiln/api/admit"
	"example.com/kiln/api/watch"
	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/registries"
	"example.com/kiln/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// post returns once the answer's headers are there.
func post(ctx context.Context, t *testing.T, url, body string, header ...string) (int, *bufio.Reader) {
	t.Helper()
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body)))
	request.Close = true
	if header != nil {
		request.Header.Set(header[0], header[1])
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, bufio.NewReader(strings.NewReader(err.Error()))
	}
	t.Cleanup(func() { answer.Body.Close() })
	return answer.StatusCode, bufio.NewReader(answer.Body)
}

func count(t *testing.T, kiln *client.Client, filter client.JobFilter) (n int) {
	t.Helper()
	for result, err := range kiln.Jobs(t.Context(), filter) {
		if must(result, err).Name == "sandboxfusion" {
			n++
		}
	}
	return n
}

// shortTimeoutServer starts another API node of the stack, which allows a tenth of verl's slack.
func shortTimeoutServer(t *testing.T, stack *kilntest.Stack) string {
	t.Helper()
	db := must(store.Open(t.Context(), stack.Vars["KILN_DATABASE_URL"]))
	t.Cleanup(db.Close)
	redis := must(queue.Open(t.Context(), stack.Vars["KILN_REDIS_URL"], nil))
	t.Cleanup(func() { redis.Close() })
	bus := notify.New(redis)
	t.Cleanup(func() { bus.Close() })
	watcher := watch.New(db, redis, bus)
	t.Cleanup(watcher.Close)
	gate := &admit.Gate{Store: db, Registries: &registries.Access{Store: db}, Redis: redis, Bus: bus, Languages: must(jobs.LoadLanguages("")), Demand: func(*jobs.Job) (float64, int64) { return 1, 1 << 30 }}
	server := httptest.NewServer(newHandler(Config{Gate: gate, Watcher: watcher}, time.Second))
	t.Cleanup(server.Close)
	return server.URL + "/sandboxfusion/" + stack.Vars["KILN_TOKEN"] + "/run_code"
}

func TestRunCode(t *testing.T) {
	stack := kilntest.Up(t, "--slots", "1")
	root, key := stack.Vars["KILN_URL"]+"/sandboxfusion/", stack.Vars["KILN_TOKEN"]

	t.Run("answers", func(t *testing.T) {
		for body, want := range map[string]string{
			`{"language": "python", "code": "print(input())", "stdin": "hi", "memory_limit_MB": -1, "new": 1}`: `"return_code":0,"stdout":"hi\n","stderr":""}`,
			`{"language": "bash", "code": "exit 3"}`:                                                           `"return_code":3,`,
			`{"language": "bash", "code": "kill -SEGV $$"}`:                                                    `"return_code":-11,`,
			`{"language": "bash", "code": "sleep 60", "run_timeout": 0.2}`:                                     `"run_result":{"status":"TimeLimitExceeded",`,
			`{"language": "python", "code": "b'x' * 2**29", "memory_limit_MB": 128}`:                           `"return_code":-9,`,
			`{"language": "python", "code": "import main", "files": {"main.py": "cHJpbnQoNyk=", "no": null}}`:  `"stdout":"7\n"`,
			`{"language": "bash", "code": "echo >'[a]'; echo >a", "fetch_files": ["./[a]", "b", "/etc/x"]}`:    `"files":{"./[a]":"Cg=="}`,
			`{"language": "python"}`:                                 `"loc":["body","code"]`,
			`{"language": "verilog", "code": ""}`:                    `"loc":["body","language"]`,
			`{"language": "bash", "code": "", "run_timeout": 1e300}`: `"loc":["body","run_timeout"]`,
		} {
			status, answer := post(t.Context(), t, root+key+"/run_code", body)
			got, wantStatus := string(must(io.ReadAll(answer))), http.StatusOK
			if strings.HasPrefix(want, `"loc"`) {
				wantStatus = http.StatusUnprocessableEntity
			}
			if status != wantStatus || !strings.Contains(got, want) {
				t.Errorf("%s: %d %s; want %s", body, status, got, want)
			}
		}
	})

	t.Run("keys", func(t *testing.T) {
		const body = `{"language": "bash", "code": ""}`
		for header, want := range map[string]int{key: 200, "Bearer " + key: 200, "": 401, "Bearer wrong": 401} {
			if status, _ := post(t.Context(), t, root+"run_code", body, "Authorization", header); status != want {
				t.Errorf("Authorization %q: %d", header, status)
			}
		}
		if strings.Contains(stack.Stderr(), key) {
			t.Error("the key is in the log")
		}
	})

	t.Run("overload", func(t *testing.T) {
		const body = `{"language": "bash", "code": "echo right", "compile_timeout": 0.1, "run_timeout": 2}`
		url, cancelled := shortTimeoutServer(t, stack), client.JobFilter{Status: jobs.StatusCancelled}
		blocker := must(stack.Client.Submit(t.Context(), jobs.Job{Command: []string{"sleep", "600"}, Limits: jobs.Limits{WallSeconds: 600}}))
		kilntest.Eventually(t, "the one slot is taken", func() bool { return must(stack.Client.Job(t.Context(), blocker.ID)).State == jobs.StateRunning })

		ctx, hangUp := context.WithCancel(t.Context())
		gone := make(chan struct{})
		go func() {
			defer close(gone)
			post(ctx, t, root+key+"/run_code", `{"language": "bash", "code": ""}`)
		}()
		kilntest.Eventually(t, "the job waits", func() bool { return count(t, stack.Client, client.JobFilter{State: jobs.StateQueued}) == 1 })
		hangUp()
		<-gone
		kilntest.Eventually(t, "the job of a client that left is cancelled", func() bool { return count(t, stack.Client, cancelled) == 1 })

		for try := 1; try < lastTry; try++ {
			if status, _ := post(t.Context(), t, url, body); status != http.StatusGatewayTimeout {
				t.Fatalf("try %d: %d", try, status)
			}
			kilntest.Eventually(t, "the job that was shed is cancelled", func() bool { return count(t, stack.Client, cancelled) == 1+try })
		}
		status, answer := post(t.Context(), t, url, body)
		if status != http.StatusOK || must(answer.ReadByte()) != ' ' {
			t.Fatalf("the last try is not kept alive: %d", status)
		}
		must(stack.Client.Cancel(t.Context(), blocker.ID))
		var reply response
		if err := json.UnmarshalRead(answer, &reply); err != nil || reply.Status != "Success" || reply.RunResult.Stdout != "right\n" {
			t.Errorf("got %+v, %v", reply, err)
		}
	})
}

func TestASlowCancelNeitherDelaysTheAnswerNorIsGivenUp(t *testing.T) {
	stack := kilntest.Up(t, "--slots", "0")
	url, status := shortTimeoutServer(t, stack), make(chan int, 1)
	tx := must(storetest.Connect(t, stack.Vars["KILN_DATABASE_URL"]).Begin(t.Context()))
	go func() {
		code, _ := post(t.Context(), t, url, `{"language": "bash", "code": "", "compile_timeout": 2}`)
		status <- code
	}()
	kilntest.Eventually(t, "the job is in, and locked", func() bool {
		return must(tx.Exec(t.Context(), "select from queue for update")).RowsAffected() == 1 || len(status) > 0
	})
	if got := <-status; got != http.StatusGatewayTimeout {
		t.Fatalf("got %d", got)
	}
	must(0, tx.Rollback(t.Context()))
	kilntest.Eventually(t, "the job is cancelled", func() bool { return count(t, stack.Client, client.JobFilter{Status: jobs.StatusCancelled}) == 1 })
}

func TestNothingIsKeptAliveWithoutAWorker(t *testing.T) {
	url := shortTimeoutServer(t, kilntest.Up(t, "--slots", "0"))
	for range lastTry {
		if status, _ := post(t.Context(), t, url, `{"language": "bash", "code": "", "compile_timeout": 0.1}`); status != http.StatusGatewayTimeout {
			t.Fatalf("got %d", status)
		}
	}
}

func TestTheLastTryIsKeptAliveForAWorkerWhoseLeaseHasJustRunOut(t *testing.T) {
	const body = `{"language": "bash", "code": "", "compile_timeout": 0.1, "run_timeout": 0.1}`
	stack := kilntest.Up(t, "--slots", "0")
	db := must(store.Open(t.Context(), stack.Vars["KILN_DATABASE_URL"]))
	defer db.Close()
	profile := store.Profile{Backend: jobs.IsolationGVisor, Slots: 1, Resources: store.Resources{CPUs: 1, MemoryBytes: 4 << 30}, Images: []string{"base"}}
	must(db.Heartbeat(t.Context(), "starved", profile, -time.Second, nil))

	url := shortTimeoutServer(t, stack)
	for try, want := range []int{http.StatusGatewayTimeout, http.StatusGatewayTimeout, http.StatusOK} {
		if status, _ := post(t.Context(), t, url, body); status != want {
			t.Fatalf("try %d: got %d, want %d", try+1, status, want)
		}
	}
}

func TestCompileStage(t *testing.T) {
	for _, c := range []struct {
		status   jobs.Status
		compiled bool
		want     string
	}{
		{jobs.StatusOK, true, `{"status":"Success","message":"","compile_result":{"status":"Finished","execution_time":0,"return_code":0,"stdout":"","stderr":"said"},"run_result":{`},
		{jobs.StatusCompileError, true, `"return_code":1,"stdout":"","stderr":"said"},"run_result":null`},
		{jobs.StatusCompileTimeout, true, `"Failed","message":"","compile_result":{"status":"TimeLimitExceeded","execution_time":0,"return_code":null`},
		{jobs.StatusCompileError, false, `"compile_result":null,"run_result":{"status":"Finished","execution_time":0,"return_code":1`},
	} {
		result := jobs.Result{Outcome: jobs.Outcome{Execution: jobs.Execution{Status: c.status}, CompileOutput: "said"}}
		if got := string(must(json.Marshal(newResponse(result, c.compiled)))); !strings.Contains(got, c.want) {
			t.Errorf("%s: %s", c.status, got)
		}
	}
}

func TestTriesAreCounted(t *testing.T) {
	var r retries
	now, a, b := time.Now(), fingerprint{1}, fingerprint{2}
	r.add(a, 2, now)
	r.add(a, 1, now)
	r.add(b, 1, now)
	// An equal request that comes in a client's pause must not use up that client's count.
	if got := [4]int{r.next(a, now), r.next(a, now), r.next(b, now), r.next(a, now.Add(time.Minute))}; got != [4]int{3, 3, 2, 1} {
		t.Errorf("the tries are %v", got)
	}
	r.add(a, 1, now.Add(time.Minute))
	if len(r.shed) != 1 {
		t.Errorf("%d requests are remembered", len(r.shed))
	}
}
