package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store"
)

// consumer takes tickets from Redis, and starts an attempt for each once the worker has capacity for its job.
// backfill.go has what it does about a job that does not fit.
type consumer struct {
	tickets   tickets.Queue
	store     *store.Store
	log       *slog.Logger
	tick      time.Duration
	capacity  *capacity
	workload  *workload
	heartbeat *heartbeat

	// startAttempt is set by run.
	startAttempt func(store.ClaimRequest, *allocation)
}

// run takes tickets until ctx ends. startAttempt must not block, and the attempt must release its allocation.
func (c *consumer) run(ctx context.Context, startAttempt func(store.ClaimRequest, *allocation)) error {
	c.startAttempt = startAttempt
	for ctx.Err() == nil {
		if err := c.consumeUntilRerouted(ctx); err != nil {
			return err
		}
	}
	return nil
}

// consumeUntilRerouted takes tickets from the worker's route until that changes, as it does when an image becomes ready.
func (c *consumer) consumeUntilRerouted(ctx context.Context) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, leave := context.WithCancel(ctx)
	defer leave()

	route := c.heartbeat.route(nil)
	watcher.Go(func() {
		defer leave()
		for ctx.Err() == nil && c.heartbeat.route(nil) == route {
			sleep.UntilWoken(ctx, c.heartbeat.registeredAnew, ticksPerLease*c.tick)
		}
	})
	if route == "" {
		<-ctx.Done()
		return nil
	}
	return c.consume(ctx, route)
}

// consume takes tickets from a route until ctx ends. It takes one only while the worker has some capacity free.
func (c *consumer) consume(ctx context.Context, route string) error {
	c.capacity.awaitVacancy(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return c.tickets.Consume(ctx, route, func(ticket tickets.Ticket) { c.take(ctx, route, ticket) })
}

// take waits for capacity for a ticket's job, and starts an attempt. It returns when the worker could take another job.
func (c *consumer) take(ctx context.Context, route string, ticket tickets.Ticket) {
	if ctx.Err() != nil {
		return
	}
	need := amountOf(1, store.Resources{CPUs: ticket.CPUs, MemoryBytes: ticket.MemoryBytes, GPUs: ticket.GPUs, DiskBytes: ticket.DiskBytes})
	if ticket.Alone {
		need = wholeWorker
	}
	share := c.capacity.request(ticket.JobID, need)
	request, granted := c.awaitCapacity(ctx, share, store.ClaimRequest{JobID: ticket.JobID, Route: route})
	if !granted {
		c.capacity.release(share, false)
		return
	}
	c.startAttempt(request, share)
	c.capacity.awaitVacancy(ctx)
}
