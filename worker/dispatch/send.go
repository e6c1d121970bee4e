package dispatch

import (
	"context"

	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store"
)

// packing returns how many of count tickets for a route go in one task.
type packing func(r *route, count int) int

func alone(*route, int) int { return 1 }

// bundled packs few enough tickets that each worker can get a share, and none fills more than half its slots at once.
func bundled(r *route, count int) int { return max(1, min(count/r.workers, r.Slots/2)) }

// send puts the jobs' tickets in Redis. Their routes must be the window's.
func (d *dispatcher) send(ctx context.Context, released []store.Released, pack packing) error {
	byRoute := map[string][]tickets.Ticket{}
	for _, job := range released {
		byRoute[job.Route] = append(byRoute[job.Route], tickets.Ticket{
			JobID: job.JobID, CPUs: job.Need.CPUs, MemoryBytes: job.Need.MemoryBytes, GPUs: job.Need.GPUs,
			DiskBytes: job.Need.DiskBytes, Alone: job.Need.Alone,
		})
	}
	for name, batch := range byRoute {
		r := d.window.byName[name]
		if err := d.Tickets.Send(ctx, name, batch, pack(r, len(batch)), r.workers); err != nil {
			return err
		}
	}
	return nil
}
