package worker

import (
	"context"
	"sync"

	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store/maintenance"
	"example.com/kiln/worker/dispatch"
)

// cleanTicks is the interval of the leader's services that are in no hurry: a minute with the default lease.
const cleanTicks = 60

// leaderDuties is all that a worker runs only while it is the leader.
type leaderDuties struct {
	dispatcher dispatch.Config
	services   []maintenance.Service
}

func newLeaderDuties(worker string, config Config, contact *maintenance.Contact) leaderDuties {
	db, bus, log := config.Store, config.Bus, config.Log
	tick := config.Lease / ticksPerLease
	return leaderDuties{
		dispatcher: dispatch.Config{Store: db, Bus: bus, Tickets: tickets.Queue{Redis: config.Redis}, Log: log, Worker: worker, Tick: tick},
		services: []maintenance.Service{
			maintenance.Rescuer{Store: db, Bus: bus, Log: log, Lease: config.Lease, Worker: worker, Contact: contact},
			maintenance.Cleaner{Store: db, Log: log, Retention: config.Retention, Interval: cleanTicks * tick},
			maintenance.SnapshotExpirer{Store: db, Bus: bus, Log: log, Worker: worker, Interval: snapshotTicks * tick, Absence: maintenance.DefaultSnapshotAbsence},
			maintenance.ObjectSweeper{Store: db, Log: log, Keep: config.Retention.Orphans},
			// API nodes fold tallies more often, but a fleet may have none.
			maintenance.TallyFolder{Store: db, Log: log, Interval: cleanTicks * tick},
		},
	}
}

// run returns when the dispatcher does, once the services have stopped too.
func (d leaderDuties) run(ctx context.Context, renewTerm func() bool) error {
	var services sync.WaitGroup
	defer services.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	services.Go(func() { maintenance.Run(ctx, d.services...) })
	return dispatch.Run(ctx, d.dispatcher, renewTerm)
}
