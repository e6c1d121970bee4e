package admit_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hibiken/asynq"

	"example.com/kiln/jobs/queue/inbox"
	"example.com/kiln/store"
)

func TestAStockAsynqClientSubmits(t *testing.T) {
	gate, env := newGate(t)
	env.NewTenant(t, store.Tenant{Name: "closed"})
	open, _ := env.NewTenant(t, store.Tenant{Name: "open", AllowRedis: true})
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- gate.ServeRedis(ctx) }()
	defer func() {
		stop()
		must(0, <-served)
	}()

	server := asynq.RedisClientOpt{Network: "unix", Addr: env.Redis.Socket()}
	client, inspector := asynq.NewClient(server), asynq.NewInspector(server)
	defer client.Close()
	defer inspector.Close()
	type answer struct {
		ID     string `json:"id"`
		Total  int    `json:"total"`
		Status int    `json:"status"`
	}
	submit := func(kind, payload string, options ...asynq.Option) (got answer) {
		options = append(options, asynq.Queue(inbox.Submit), asynq.Retention(time.Hour))
		task := must(client.Enqueue(asynq.NewTask(kind, []byte(payload)), options...))
		for deadline := time.Now().Add(time.Minute); task.State != asynq.TaskStateCompleted && task.State != asynq.TaskStateArchived; {
			time.Sleep(10 * time.Millisecond)
			if time.Now().After(deadline) {
				t.Fatalf("the task is still %s", task.State)
			}
			task = must(inspector.GetTaskInfo(inbox.Submit, task.ID))
		}
		must(0, json.Unmarshal(task.Result, &got))
		return got
	}

	list := `"jobs":[` + goodJob + "]}"
	for payload, status := range map[string]int{
		"\xff\x00": http.StatusBadRequest, `{"jobs":[{"cod":1}]}`: http.StatusBadRequest, `{"key":"kiln_x",` + list: http.StatusBadRequest,
		`{"defaults":{"setup":{"secrets":{"A":"b"}}},"jobs":[{"command":["a"],"setup":{"commands":[["b"]]}}]}`: http.StatusBadRequest,
		`{"tenant":"closed",` + list: http.StatusForbidden, `{"tenant":"\u0000",` + list: http.StatusForbidden,
	} {
		if got := submit(inbox.Submit, payload); got.Status != status {
			t.Errorf("%q: %+v", payload, got)
		}
	}
	if got := submit("another:type", "{"+list); got.Status != http.StatusBadRequest {
		t.Errorf("another type: %+v", got)
	}

	first := submit(inbox.Submit, "{"+list, asynq.TaskID("task"))
	must(0, inspector.DeleteTask(inbox.Submit, "task"))
	if again := submit(inbox.Submit, "{"+list, asynq.TaskID("task")); first.Total != 1 || again != first {
		t.Errorf("one task id gave %+v and %+v", first, again)
	}
	keyed := `{"tenant":"open","idempotency_key":"k",` + list
	if first, again := submit(inbox.Submit, keyed), submit(inbox.Submit, keyed); again != first || must(env.Store.Batch(ctx, open.Tenant.ID, first.ID)).Total != 1 {
		t.Errorf("one key gave %+v and %+v", first, again)
	}
}
