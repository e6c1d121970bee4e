package queue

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

func serveSubmissions(t *testing.T, q *Queue, admit Admit) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var server sync.WaitGroup
	server.Go(func() { check(q.ServeSubmissions(ctx, admit)) })
	return func() {
		cancel()
		server.Wait()
	}
}

func enqueueSubmission(q *Queue, id, payload string, options ...asynq.Option) {
	options = append(options, asynq.Queue(Submit), asynq.TaskID(id), asynq.Retention(time.Hour))
	_, err := q.client.Enqueue(asynq.NewTask(Submit, []byte(payload)), options...)
	check(err)
}

func awaitTask(t *testing.T, q *Queue, id string, reached func(*asynq.TaskInfo) bool) (task *asynq.TaskInfo) {
	t.Helper()
	eventually(t, func() (err error) {
		task, err = q.inspector.GetTaskInfo(Submit, id)
		if err == nil && !reached(task) {
			return fmt.Errorf("%s is %s, with %q and %q", id, task.State, task.Payload, task.LastErr)
		}
		return err
	})
	return task
}

func isGone(q *Queue, id string) error {
	if _, err := q.inspector.GetTaskInfo(Submit, id); !errors.Is(err, asynq.ErrTaskNotFound) {
		return errors.Join(errors.New(id+" is still there"), err)
	}
	return nil
}

func ended(task *asynq.TaskInfo) bool {
	return task.State == asynq.TaskStateArchived || task.State == asynq.TaskStateCompleted
}

func TestAnEndedSubmissionKeepsItsResultAndNoSecrets(t *testing.T) {
	q := open(t, plainRedis(t))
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
		awaitTask(t, q, c.id, ended)
		check(q.deleteArchivedSecrets(t.Context()))
		task := awaitTask(t, q, c.id, ended)
		if kept := !isErased(task.Payload); kept != c.kept || !bytes.Contains(task.Result, []byte(c.result)) || task.Retention != time.Hour {
			t.Errorf("%s has the payload %q and the result %q", c.id, task.Payload, task.Result)
		}
		if stored := fmt.Sprint(q.redis.HGetAll(t.Context(), submitPrefix+"t:"+c.id).Val()); strings.Contains(stored, "hunter2") {
			t.Errorf("%s is stored as %q", c.id, stored)
		}
	}
}

func TestTheSubmissionOfANodeThatDiedKeepsNoSecrets(t *testing.T) {
	q, ctx := open(t, plainRedis(t)), t.Context()
	enqueueSubmission(q, "lost", secretPayload, asynq.MaxRetry(0))
	// This is what a node leaves that took the task long ago.
	check(q.redis.RPopLPush(ctx, submitPrefix+"pending", submitPrefix+"active").Err())
	check(q.redis.ZAdd(ctx, submitPrefix+"lease", redis.Z{Score: 1, Member: "lost"}).Err())
	defer serveSubmissions(t, q, admitByID)()
	eventually(t, func() error {
		check(q.deleteArchivedSecrets(ctx))
		return isGone(q, "lost")
	})
}

func TestSecretsThatWereArchivedEarlierAreDropped(t *testing.T) {
	q := open(t, plainRedis(t))
	for id, payload := range map[string]string{"secret": secretPayload, "plain": plainPayload} {
		enqueueSubmission(q, id, payload)
		check(q.inspector.ArchiveTask(Submit, id))
	}
	stop := serveSubmissions(t, q, admitByID)
	defer stop()
	eventually(t, func() error { return isGone(q, "secret") })
	check(q.deleteArchivedSecrets(t.Context()))
	if task := awaitTask(t, q, "plain", ended); string(task.Payload) != plainPayload {
		t.Errorf("the payload without secrets became %q", task.Payload)
	}
}

func TestOnlyAnOutageUsesNoRetries(t *testing.T) {
	q := open(t, plainRedis(t))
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
