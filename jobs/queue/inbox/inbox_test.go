package inbox

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"go.uber.org/goleak"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/queuetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestATaskFlushedWhileItIsAdmittedCanBeSentAgainAndAnswered(t *testing.T) {
	url := queuetest.PlainRedis(t)
	q, producer := queuetest.Open(t, url), queuetest.Open(t, url)
	enqueue := func() error {
		_, err := producer.Client.Enqueue(asynq.NewTask(Submit, nil), asynq.Queue(Submit), asynq.TaskID("id"), asynq.Retention(time.Hour))
		return err
	}
	queuetest.Check(enqueue())
	admitting := make(chan struct{})
	var flushed atomic.Bool
	admit := func(context.Context, string, []byte) (jobs.BatchStatus, error) {
		if !flushed.Swap(true) {
			queuetest.Check(q.Redis.FlushAll(t.Context()).Err())
			close(admitting)
		}
		return jobs.BatchStatus{ID: "batch"}, nil
	}
	serve := func(meanwhile func()) {
		ctx, stop := context.WithCancel(t.Context())
		var server sync.WaitGroup
		defer server.Wait()
		defer stop()
		server.Go(func() { queuetest.Check(Serve(ctx, q, admit)) })
		meanwhile()
	}
	serve(func() { <-admitting })

	if err := enqueue(); err != nil {
		t.Fatalf("the task cannot be sent again: %v", err)
	}
	queuetest.Check(q.Redis.Del(t.Context(), "asynq:queues").Err())
	serve(func() {
		queuetest.Eventually(t, func() error {
			info, err := producer.Inspector.GetTaskInfo(Submit, "id")
			if err == nil && len(info.Result) == 0 {
				return errors.New("no answer yet")
			}
			return err
		})
	})
}
