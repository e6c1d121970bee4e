// Package tickets offers released jobs to workers. Each route, which is a set of workers that can run the same jobs, has an asynq queue.
package tickets

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hibiken/asynq"
	"golang.org/x/sync/errgroup"

	"example.com/kiln/jobs/queue"
)

// Ticket invites a worker to claim a job. It grants nothing: if two workers have tickets for one job, Postgres picks one.
type Ticket struct {
	JobID string `json:"job"`
	// These are what the job needs while it runs, so that a worker can reserve capacity before it claims.
	CPUs        float64 `json:"cpus"`
	MemoryBytes int64   `json:"memory_bytes"`
	GPUs        int     `json:"gpus,omitzero"`
	DiskBytes   int64   `json:"disk_bytes,omitzero"`
	// Alone asks for the whole worker.
	Alone bool `json:"alone,omitzero"`
}

const (
	ticketType = "kiln:run"
	// ticketTimeout is far above the longest that a worker may wait for capacity.
	ticketTimeout = 7 * 24 * time.Hour
	// tasksPerSender keeps a few tasks in strict order, and hides the round trips of many.
	tasksPerSender = 16
)

// Queue sends and receives the tickets of all routes.
type Queue struct {
	Redis *queue.Conn
}

func queueOf(route string) string   { return "kiln:run:" + route }
func wakeKeyOf(route string) string { return "kiln:wake:" + route }

// Send puts tickets on a route's queue, at most bundle of them to a task, and wakes an idle one of its workers for each task.
// asynq makes three round trips for each task, so bundles are what lets claims be grouped.
func (q Queue) Send(ctx context.Context, route string, tickets []Ticket, bundle, workers int) error {
	var senders errgroup.Group
	senders.SetLimit(1 + len(tickets)/bundle/tasksPerSender)
	for part := range slices.Chunk(tickets, bundle) {
		senders.Go(func() error {
			payload, err := json.Marshal(part)
			if err != nil {
				return err
			}
			_, err = q.Redis.Client.EnqueueContext(ctx, asynq.NewTask(ticketType, payload), asynq.Queue(queueOf(route)), asynq.Timeout(ticketTimeout))
			if errors.Is(err, asynq.ErrTaskIDConflict) {
				// go-redis tried again after a reply was lost.
				return nil
			}
			return err
		})
	}
	if err := senders.Wait(); err != nil {
		return err
	}
	return q.Redis.Wake(ctx, wakeKeyOf(route), (len(tickets)+bundle-1)/bundle, workers)
}

// Pending counts the tasks on a route's queue that no worker has taken.
func (q Queue) Pending(ctx context.Context, route string) (int, error) {
	if err := q.Redis.Register(ctx, queueOf(route)); err != nil {
		return 0, err
	}
	info, err := q.Redis.Inspector.GetQueueInfo(queueOf(route))
	if err != nil {
		return 0, err
	}
	return info.Pending, nil
}

// Discard deletes the queue of a route whose workers have gone.
func (q Queue) Discard(ctx context.Context, route string) error {
	if err := q.Redis.Register(ctx, queueOf(route)); err != nil {
		return err
	}
	err := q.Redis.Inspector.DeleteQueue(queueOf(route), true)
	if err == nil {
		return nil
	}
	// asynq keeps a queue from which a killed worker had taken a ticket.
	_, err = q.Redis.Inspector.DeleteAllPendingTasks(queueOf(route))
	if errors.Is(err, asynq.ErrQueueNotFound) {
		return nil
	}
	return err
}

// Consume passes a route's tickets to take until ctx ends. It fetches the next only
// when take has returned, so a worker that is full leaves them to the others.
func (q Queue) Consume(ctx context.Context, route string, take func(Ticket)) error {
	config := asynq.Config{Concurrency: 1, Queues: map[string]int{queueOf(route): 1}}
	return q.Redis.Serve(ctx, config, queue.Polling{WakeKey: wakeKeyOf(route), Interval: time.Second}, func(_ context.Context, task *asynq.Task) error {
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
