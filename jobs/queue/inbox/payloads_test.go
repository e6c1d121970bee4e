package inbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/queuetest"
)

const (
	submitPrefix  = "asynq:{" + Submit + "}:"
	plainPayload  = `{"jobs":[{"code":"print('secret')"}]}`
	secretPayload = `{"jobs":[{"s\u0065crets":{"TOKEN":"hunter2"}}]}`
)

// admitByID answers as the start of the task's id says.
func admitByID(_ context.Context, id string, _ []byte) (jobs.BatchStatus, error) {
	switch kind, _, _ := strings.Cut(id, " "); kind {
	case "refused":
		return jobs.BatchStatus{}, &jobs.Problem{Status: http.StatusBadRequest, Detail: "no"}
	case "full":
		return jobs.BatchStatus{}, &jobs.Problem{Status: http.StatusTooManyRequests, Detail: "later"}
	case "panic":
		panic("a bug")
	default:
		return jobs.BatchStatus{ID: "batch"}, nil
	}
}

func serveSubmissions(t *testing.T, q *queue.Conn, admit Admit) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var server sync.WaitGroup
	server.Go(func() { queuetest.Check(Serve(ctx, q, admit)) })
	return func() {
		cancel()
		server.Wait()
	}
}

func enqueueSubmission(q *queue.Conn, id, payload string, options ...asynq.Option) {
	options = append(options, asynq.Queue(Submit), asynq.TaskID(id), asynq.Retention(time.Hour))
	_, err := q.Client.Enqueue(asynq.NewTask(Submit, []byte(payload)), options...)
	queuetest.Check(err)
}

func awaitTask(t *testing.T, q *queue.Conn, id string, reached func(*asynq.TaskInfo) bool) (task *asynq.TaskInfo) {
	t.Helper()
	queuetest.Eventually(t, func() (err error) {
		task, err = q.Inspector.GetTaskInfo(Submit, id)
		if err == nil && !reached(task) {
			return fmt.Errorf("%s is %s, with %q and %q", id, task.State, task.Payload, task.LastErr)
		}
		return err
	})
	return task
}

func isGone(q *queue.Conn, id string) error {
	if _, err := q.Inspector.GetTaskInfo(Submit, id); !errors.Is(err, asynq.ErrTaskNotFound) {
		return errors.Join(errors.New(id+" is still there"), err)
	}
	return nil
}

func finished(task *asynq.TaskInfo) bool {
	return task.State == asynq.TaskStateArchived || task.State == asynq.TaskStateCompleted
}

func TestAFinishedSubmissionKeepsItsResultAndNoSecrets(t *testing.T) {
	q := queuetest.Open(t, queuetest.PlainRedis(t))
	expired := []asynq.Option{asynq.Deadline(time.Now().Add(-time.Hour)), asynq.MaxRetry(0)}
	tasks := []struct {
		id, payload string
		options     []asynq.Option
		kept        bool
		result      string
	}{
		{"admitted", plainPayload, nil, true, `"id":"batch"`},
		{"refused", secretPayload, nil, false, `"status":400`},
		{"refused plain", plainPayload, nil, false, `"status":400`},
		{"refused short", "k", nil, false, `"status":400`},
		{"full", secretPayload, nil, false, `"status":429`},
		{"full plain", plainPayload, nil, true, `"status":429`},
		{"panic", secretPayload, []asynq.Option{asynq.MaxRetry(0)}, false, ""},
		{"expired", secretPayload, expired, false, ""},
		{"expired cut", `{"jobs":[{"x":"hunter2`, expired, false, ""},
		{"expired key", `{"key":"kiln_hunter2"}`, expired, false, ""},
		{"expired plain", plainPayload, expired, true, ""},
	}
	for _, c := range tasks {
		enqueueSubmission(q, c.id, c.payload, c.options...)
	}
	defer serveSubmissions(t, q, admitByID)()
	for _, c := range tasks {
		awaitTask(t, q, c.id, finished)
		queuetest.Check(deleteArchivedSecrets(t.Context(), q))
		task := awaitTask(t, q, c.id, finished)
		if kept := !isErased(task.Payload); kept != c.kept || !bytes.Contains(task.Result, []byte(c.result)) || task.Retention != time.Hour {
			t.Errorf("%s has the payload %q and the result %q", c.id, task.Payload, task.Result)
		}
		if stored := fmt.Sprint(q.Redis.HGetAll(t.Context(), submitPrefix+"t:"+c.id).Val()); strings.Contains(stored, "hunter2") {
			t.Errorf("%s is stored as %q", c.id, stored)
		}
	}
}

// asynq's heartbeat reads the bytes that the handler is given, so they must never change.
func TestErasingLeavesTheTasksOwnBytesAlone(t *testing.T) {
	q := queuetest.Open(t, queuetest.PlainRedis(t))
	enqueueSubmission(q, "refused", secretPayload)
	given := make(chan []byte, 1)
	defer serveSubmissions(t, q, func(ctx context.Context, id string, payload []byte) (jobs.BatchStatus, error) {
		given <- payload
		return admitByID(ctx, id, payload)
	})()
	stored := awaitTask(t, q, "refused", finished).Payload
	if own := <-given; !isErased(stored) || string(own) != secretPayload {
		t.Errorf("Redis has %q, and the task %q", stored, own)
	}
}

func TestTheSubmissionOfANodeThatDiedKeepsNoSecrets(t *testing.T) {
	q, ctx := queuetest.Open(t, queuetest.PlainRedis(t)), t.Context()
	enqueueSubmission(q, "lost", secretPayload, asynq.MaxRetry(0))
	// This is what a node leaves that took the task long ago.
	queuetest.Check(q.Redis.LMove(ctx, submitPrefix+"pending", submitPrefix+"active", "RIGHT", "LEFT").Err())
	queuetest.Check(q.Redis.ZAdd(ctx, submitPrefix+"lease", redis.Z{Score: 1, Member: "lost"}).Err())
	defer serveSubmissions(t, q, admitByID)()
	queuetest.Eventually(t, func() error {
		queuetest.Check(deleteArchivedSecrets(ctx, q))
		return isGone(q, "lost")
	})
}

func TestSecretsThatWereArchivedEarlierAreDropped(t *testing.T) {
	q := queuetest.Open(t, queuetest.PlainRedis(t))
	for id, payload := range map[string]string{"secret": secretPayload, "plain": plainPayload} {
		enqueueSubmission(q, id, payload)
		queuetest.Check(q.Inspector.ArchiveTask(Submit, id))
	}
	stop := serveSubmissions(t, q, admitByID)
	defer stop()
	queuetest.Eventually(t, func() error { return isGone(q, "secret") })
	queuetest.Check(deleteArchivedSecrets(t.Context(), q))
	if task := awaitTask(t, q, "plain", finished); string(task.Payload) != plainPayload {
		t.Errorf("the payload without secrets became %q", task.Payload)
	}
}

func TestOnlyAnOutageUsesNoRetries(t *testing.T) {
	q := queuetest.Open(t, queuetest.PlainRedis(t))
	failed := func(task *asynq.TaskInfo) bool { return task.LastErr != "" }
	enqueueSubmission(q, "panic", plainPayload)
	enqueueSubmission(q, "expired", plainPayload, asynq.Deadline(time.Now().Add(-time.Hour)))
	defer serveSubmissions(t, q, func(ctx context.Context, id string, payload []byte) (jobs.BatchStatus, error) {
		if id == "outage" {
			return jobs.BatchStatus{}, errors.New("the database is down")
		}
		return admitByID(ctx, id, payload)
	})()
	for _, id := range []string{"panic", "expired"} {
		if task := awaitTask(t, q, id, failed); task.Retried == 0 {
			t.Errorf("%s would be tried for ever", id)
		}
	}
	enqueueSubmission(q, "outage", plainPayload, asynq.Timeout(2*time.Second))
	if task := awaitTask(t, q, "outage", failed); task.Retried != 0 {
		t.Errorf("an outage used %d retries", task.Retried)
	}
}

// FuzzMayHoldSecrets checks that no payload passes in which a job has secrets.
func FuzzMayHoldSecrets(f *testing.F) {
	f.Add([]byte(secretPayload))
	f.Fuzz(func(t *testing.T, payload []byte) {
		var batch jobs.Batch
		if jobs.Decode(payload, &batch) != nil || mayHoldSecrets(payload) {
			return
		}
		for _, job := range batch.Jobs {
			if len(job.Secrets) > 0 || job.Setup != nil && len(job.Setup.Secrets) > 0 {
				t.Errorf("%s passed", payload)
			}
		}
	})
}
