// Package announce turns what the store has committed into notifications for the other nodes.
package announce

import (
	"slices"

	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
)

// Finished tells every node's watcher, and the dispatcher, that jobs have finished.
func Finished(bus *notify.Bus, finished []store.FinishedJob) {
	var ids, batches, complete []string
	for _, job := range finished {
		ids = append(ids, job.JobID)
		if job.BatchID != "" && !slices.Contains(batches, job.BatchID) {
			batches = append(batches, job.BatchID)
			if job.BatchDone {
				complete = append(complete, job.BatchID)
			}
		}
	}
	if len(ids) > 0 {
		bus.Publish(notify.Finished, append(ids, batches...)...)
	}
	if len(complete) > 0 {
		bus.Publish(notify.Completed, complete...)
	}
	if slices.ContainsFunc(finished, func(job store.FinishedJob) bool { return job.Webhook }) {
		bus.Publish(notify.Outbox)
	}
}
