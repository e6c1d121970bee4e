package maintenance

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/announce"
)

// DefaultSnapshotAbsence is long enough for a worker's host to restart.
const DefaultSnapshotAbsence = 15 * time.Minute

const snapshotExpirerTimeout = time.Minute

// SnapshotExpirer deletes expired snapshots, and finishes the queued jobs whose snapshot is deleted or out of reach.
// Each worker removes the bytes of deleted snapshots from its own disk.
type SnapshotExpirer struct {
	Store *store.Store
	Bus   *notify.Bus
	Log   *slog.Logger
	// Worker names the leader in the audit log.
	Worker   string
	Interval time.Duration
	// Absence is how long jobs wait for a worker that has their snapshot. It counts only while
	// this service runs, so an outage of the whole fleet fails no job.
	Absence time.Duration
}

// Run implements Service.
func (e SnapshotExpirer) Run(ctx context.Context) {
	absentSince := map[string]time.Time{}
	loop{name: "snapshot expirer", log: e.Log, timeout: snapshotExpirerTimeout, delay: every(e.Interval)}.run(ctx, func(ctx context.Context) error {
		if err := e.Store.ExpireSnapshots(ctx); err != nil {
			return err
		}
		return e.finishStranded(ctx, absentSince)
	})
}

// finishStranded keeps in absentSince when each store that jobs wait for was first found to have no worker.
func (e SnapshotExpirer) finishStranded(ctx context.Context, absentSince map[string]time.Time) error {
	backlog, err := e.Store.Backlog(ctx)
	if err != nil {
		return err
	}
	lanes := slices.DeleteFunc(backlog.Lanes, func(lane store.Lane) bool { return lane.Need.Snapshot.ID == "" })
	if len(lanes) == 0 {
		clear(absentSince)
		return nil
	}
	ids := make([]string, len(lanes))
	for i, lane := range lanes {
		ids[i] = lane.Need.Snapshot.ID
	}
	dead, err := e.Store.DeadSnapshots(ctx, ids)
	if err != nil {
		return err
	}
	fleet, err := e.Store.Workers(ctx)
	if err != nil {
		return err
	}

	absent := map[string]bool{}
	defer maps.DeleteFunc(absentSince, func(store string, _ time.Time) bool { return !absent[store] })
	for _, lane := range lanes {
		snapshot := lane.Need.Snapshot
		if len(fleet.WithSnapshot(lane.Need)) == 0 {
			absent[snapshot.Store] = true
			if absentSince[snapshot.Store].IsZero() {
				absentSince[snapshot.Store] = time.Now()
			}
		}
		switch {
		case slices.Contains(dead, snapshot.ID):
			err = e.finish(ctx, lane, jobs.StatusCancelled, fmt.Sprintf("The snapshot %s was deleted, or has expired.", snapshot.ID))
		case absent[snapshot.Store] && time.Since(absentSince[snapshot.Store]) >= e.Absence:
			err = e.finish(ctx, lane, jobs.StatusInfraError, fmt.Sprintf("No worker has had the snapshot %s for %s.", snapshot.ID, e.Absence))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finish finishes all the jobs that wait in a lane.
func (e SnapshotExpirer) finish(ctx context.Context, lane store.Lane, status jobs.Status, message string) error {
	for {
		finished, err := e.Store.FinishWaiting(ctx, e.Worker, []string{lane.ID}, jobs.Execution{Status: status, Message: message})
		announce.Finished(e.Bus, finished)
		if err != nil || len(finished) == 0 {
			return err
		}
	}
}
