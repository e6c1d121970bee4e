package queue

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hibiken/asynq"

	"example.com/kiln/jobs"
)

func TestATaskFlushedWhileItIsAdmittedCanBeSentAgainAndAnswered(t *testing.T) {
	url := plainRedis(t)
	q, producer := open(t, url), open(t, url)
	enqueue := func() error {
		_, err := producer.client.Enqueue(asynq.NewTask(Submit, nil), asynq.Queue(Submit), asynq.TaskID("id"), asynq.Retention(ticketTimeout))
		return err
	}
	check(enqueue())
	admitting := make(chan struct{})
	var flushed atomic.Bool
	admit := func(context.Context, string, []byte) (jobs.BatchStatus, error) {
		if !flushed.Swap(true) {
			check(q.redis.FlushAll(t.Context()).Err())
			close(admitting)
		}
		return jobs.BatchStatus{ID: "batch"}, nil
	}
	serve := func(meanwhile func()) {
		ctx, stop := context.WithCancel(t.Context())
		var server sync.WaitGroup
		defer server.Wait()
		defer stop()
		server.Go(func() { check(q.ServeSubmissions(ctx, admit)) })
		meanwhile()
	}
	serve(func() { <-admitting })

	if err := enqueue(); err != nil {
		t.Fatalf("the task cannot be sent again: %v", err)
	}
	check(q.redis.Del(t.Context(), "asynq:queues").Err())
	serve(func() {
		eventually(t, func() error {
			info, err := producer.inspector.GetTaskInfo(Submit, "id")
			if err == nil && len(info.Result) == 0 {
				return errors.New("no answer yet")
			}
			return err
		})
	})
}
