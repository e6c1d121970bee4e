// Package maintenance has the background services that keep the database in order, one in each file.
//
// Any number of nodes may run the same service at once, because each write is guarded in Postgres.
//
//	service          runs on
//	Rescuer          the leader and each API node
//	Cleaner          the leader
//	SnapshotExpirer  the leader
//	ObjectSweeper    the leader
//	TallyFolder      the leader and each API node
//	ActivitySampler  each API node
//	Alerter          each API node
//
// To add a service, give it a file and a Run method, and pass it to Run where the leader or an API node starts.
package maintenance

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"example.com/kiln/internal/outage"
	"example.com/kiln/internal/sleep"
)

// Service is one piece of periodic work.
type Service interface {
	// Run works until ctx ends. It logs a failure, and tries again at its next interval.
	Run(ctx context.Context)
}

// Run runs the services side by side, and returns once ctx has ended and all have stopped.
func Run(ctx context.Context, services ...Service) {
	var running sync.WaitGroup
	for _, service := range services {
		running.Go(func() { service.Run(ctx) })
	}
	running.Wait()
}

// restFactor is how many times longer than its last pass a service rests, where a pass
// gets slower under load. The service then takes at most a small share of Postgres's time.
const restFactor = 20

// loop is the timing of a service.
type loop struct {
	// name identifies the service in the log.
	name string
	log  *slog.Logger
	// timeout bounds one pass, since the link to Postgres may go silent.
	timeout time.Duration
	// delay returns the time to sleep before a pass. It gets the duration of the last pass, which is zero at first.
	delay func(last time.Duration) time.Duration
}

// run calls pass again and again until ctx ends.
func (l loop) run(ctx context.Context, pass func(context.Context) error) {
	postgres := outage.NewMonitor(l.log.With("service", l.name), "Postgres")
	var last time.Duration
	for sleep.For(ctx, l.delay(last)) {
		began := time.Now()
		call, cancel := context.WithTimeout(ctx, l.timeout)
		err := pass(call)
		cancel()
		last = time.Since(began)
		postgres.Note(ctx, err)
	}
}

// every returns a loop's delay for a fixed interval.
func every(interval time.Duration) func(time.Duration) time.Duration {
	return func(time.Duration) time.Duration { return interval }
}
