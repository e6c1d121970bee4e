package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hibiken/asynq"
	"golang.org/x/sync/errgroup"
)

// Ticket invites a worker to claim a job. It grants nothing: of two that hold one, Postgres picks one.
type Ticket struct {
	JobID string `json:"job"`
	// What the job holds while it runs, so that a worker can make room before it claims.
	CPUs        float64 `json:"cpus"`
	MemoryBytes int64   `json:"memory_bytes"`
	GPUs        int     `json:"gpus,omitzero"`
	// Alone asks for the whole worker.
	Alone bool `json:"alone,omitzero"`
}

const (
	ticketType = "kiln:run"
	// ticketTimeout is far above the longest that a worker may wait for room.
	ticketTimeout = 7 * 24 * time.Hour
	// tasksPerSender keeps a few tasks in strict order, and hides the round trips of many.
	tasksPerSender = 16
)

func queueOf(route string) string { return "kiln:run:" + route }
func bellOf(route string) Topic   { return Topic("tickets:" + route) }

// Send puts tickets on a route's queue, at most bundle of them to a task, and wakes its idle workers.
// asynq makes three round trips for each task, so bundles are what lets claims be grouped.
func (q *Queue) Send(ctx context.Context, route string, tickets []Ticket, bundle int) error {
	var senders errgroup.Group
	senders.SetLimit(1 + len(tickets)/bundle/tasksPerSender)
	for part := range slices.Chunk(tickets, bundle) {
		senders.Go(func() error {
			payload, err := json.Marshal(part)
			if err != nil {
				return err
			}
			_, err = q.client.EnqueueContext(ctx, asynq.NewTask(ticketType, payload), asynq.Queue(queueOf(route)), asynq.Timeout(ticketTimeout))
			if errors.Is(err, asynq.ErrTaskIDConflict) {
				// go-redis tried again after a reply was lost.
				return nil
			}
			return err
		})
	}
	defer q.Announce(bellOf(route))
	return senders.Wait()
}

// Pending counts the tasks on a route's queue that no worker has taken.
func (q *Queue) Pending(ctx context.Context, route string) (int, error) {
	// asynq's own count samples memory use, and fails for a queue that a flush has unlisted.
	count, err := q.redis.LLen(ctx, "asynq:{"+queueOf(route)+"}:pending").Result()
	return int(count), err
}

// Discard deletes the queue of a route whose workers have gone.
func (q *Queue) Discard(ctx context.Context, route string) error {
	if err := q.list(ctx, queueOf(route)); err != nil {
		return err
	}
	if q.inspector.DeleteQueue(queueOf(route), true) == nil {
		return nil
	}
	// asynq keeps a queue from which a killed worker had taken a ticket.
	_, err := q.inspector.DeleteAllPendingTasks(queueOf(route))
	if errors.Is(err, asynq.ErrQueueNotFound) {
		return nil
	}
	return err
}

// Consume passes a route's tickets to take until ctx ends. It fetches the next only
// when take has returned, so a worker that is full leaves them to the others.
func (q *Queue) Consume(ctx context.Context, route string, take func(Ticket)) error {
	bell, stop := q.Bell(bellOf(route))
	defer stop()
	config := asynq.Config{Concurrency: 1, Queues: map[string]int{queueOf(route): 1}, TaskCheckInterval: time.Millisecond}
	return q.serve(ctx, config, dequeueHook{bell: bell, patience: time.Second}, func(_ context.Context, task *asynq.Task) error {
		var tickets []Ticket
		if err := json.Unmarshal(task.Payload(), &tickets); err != nil {
			return errors.Join(errors.New("not a list of tickets"), asynq.SkipRetry)
		}
		for _, ticket := range tickets {
			take(ticket)
		}
		return nil
	})
}
