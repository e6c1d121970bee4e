package maintenance

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
)

const (
	// rescuesPerLease sets the Rescuer's interval. With the default lease it is one second.
	rescuesPerLease = 8
	rescueTimeout   = 5 * time.Second
)

// Rescuer recovers the work of lost workers. No other code acts on an expired lease.
//
// It treats a job whose lease has expired as a failed attempt, so store.Requeue decides whether
// the job runs again or finishes. It also finishes the steps whose held sandbox has finished.
// API nodes run it as well as the leader, so that callers get an answer when no worker is left.
type Rescuer struct {
	Store *store.Store
	Bus   *notify.Bus
	Log   *slog.Logger
	// Lease is how long the workers' leases last. The default is store.DefaultLease.
	Lease time.Duration
	// Worker names the worker that runs the service in the audit log. It is empty on an API node.
	Worker string
	// Contact lets a worker share the record of its heartbeats, so that a new leader can rescue jobs at once.
	// If it is nil, the Rescuer keeps a record of its own, and waits one lease after it starts.
	Contact *Contact
}

// Run implements Service.
func (r Rescuer) Run(ctx context.Context) {
	r.Lease = cmp.Or(r.Lease, store.DefaultLease)
	if r.Contact == nil {
		r.Contact = &Contact{lease: r.Lease, resumed: time.Now()}
	}
	loop{name: "rescuer", log: r.Log, timeout: rescueTimeout, delay: every(r.Lease / rescuesPerLease)}.run(ctx, r.rescue)
}

func (r Rescuer) rescue(ctx context.Context) error {
	if err := r.rescueJobs(ctx); err != nil {
		return err
	}
	finished, err := r.Store.FinishStrandedSteps(ctx)
	announce.Finished(r.Bus, finished)
	return err
}

func (r Rescuer) rescueJobs(ctx context.Context) error {
	expired, err := r.Store.ExpiredLeases(ctx, r.Lease)
	if err != nil {
		return err
	}
	r.Contact.Note()
	if !r.Contact.Steady() {
		// The workers may have been cut off too, and be about to renew. A cancelled job has nothing to lose by that.
		expired = slices.DeleteFunc(expired, func(lease store.ExpiredLease) bool { return !lease.Cancelled })
	}
	if len(expired) == 0 {
		return nil
	}

	r.Log.Warn("taking back jobs whose worker is silent", "jobs", len(expired))
	for _, lease := range expired {
		finished, err := r.Store.Requeue(ctx, r.Worker, store.FailedAttempt{Lease: lease.Lease, Reason: "its worker was lost"})
		if store.IsTransient(err) {
			return err
		}
		// One job that Postgres refuses must not keep the others from being rescued.
		if err != nil {
			r.Log.Error("cannot take a job back", "job", lease.JobID, "error", err)
		}
		r.Contact.Note()
		r.Bus.Publish(notify.Vacated, lease.JobID)
		announce.Finished(r.Bus, finished)
	}
	return nil
}
