package queue

import (
	"context"
	"slices"
	"time"

	"github.com/hibiken/asynq"
)

// ensureListed makes a queue known to asynq's inspectors. A client does that only at its first
// enqueue, so after a flush nobody could inspect the queue again. A new client enqueues here, and takes the task back.
func (q *Queue) ensureListed(ctx context.Context, name string) error {
	const never = 100 * 365 * 24 * time.Hour
	names, err := q.inspector.Queues()
	if err != nil || slices.Contains(names, name) {
		return err
	}
	client := asynq.NewClientFromRedisClient(q.redis)
	task, err := client.EnqueueContext(ctx, asynq.NewTask("kiln:list", nil), asynq.Queue(name), asynq.ProcessIn(never))
	if err != nil {
		return err
	}
	return q.inspector.DeleteTask(name, task.ID)
}
