package store

import (
	"fmt"
	"slices"
)

// waiting explains why such a job cannot start, or returns "" if it is only behind others in the queue.
// The text reveals nothing of another job, which may be another tenant's.
func (f Fleet) waiting(need Need) string {
	f = f.Active()
	if len(f) == 0 {
		return "no worker is running; start one with `kiln worker`"
	}
	if len(f.WithSnapshot(need)) == 0 {
		return fmt.Sprintf("no running worker has the snapshot %s; start the worker that took it, with the same --snapshot-dir", need.Snapshot.ID)
	}
	if able := f.where(func(w Worker) bool { return w.CanRun(need) }); len(able) > 0 {
		return able.delay(need)
	}
	if able := f.where(func(w Worker) bool { return w.CanRunOncePulled(need) }); len(able) > 0 {
		return able.pullDelay(need.Pull())
	}
	if obstacle := f.Obstacle(need); obstacle != nil {
		return obstacle.Problem
	}
	if i := slices.IndexFunc(f, func(w Worker) bool { return w.CouldRun(need) }); i >= 0 {
		return fmt.Sprintf("the image %q is being prepared", lacking(f[i].Ready, need.Images))
	}
	return f.breakage(need)
}

// delay says why none of the workers, which can all run such a job, will start it soon, or "".
func (f Fleet) delay(need Need) string {
	if slices.ContainsFunc(f, func(w Worker) bool { return slices.Contains(w.Setups, need.AwaitedSetup) }) {
		return "another job is running the same set-up, and this one will use what that caches"
	}
	if slices.ContainsFunc(f, func(w Worker) bool { return w.delay(need) == "" }) {
		return ""
	}
	return f[0].delay(need)
}

func (p Profile) delay(need Need) string {
	if p.Held != (Capacity{}) {
		left := Capacity{p.Slots, Resources{p.CPUs, p.MemoryBytes - p.Held.MemoryBytes, p.GPUs - p.Held.GPUs, p.DiskBytes - p.Held.DiskBytes}}
		if wanted := left.shortage(need); wanted != "" {
			return fmt.Sprintf("the job needs %s, which no worker has free until a held sandbox closes", wanted)
		}
	}
	if p.Reservation == nil {
		return ""
	}
	if wanted := p.Reservation.Free.shortage(need); wanted != "" {
		return fmt.Sprintf("the job needs %s, which no worker has free until a running job ends", wanted)
	}
	if !p.Reservation.Backfilling {
		return "a worker is keeping its capacity for a larger job that has waited longer"
	}
	return ""
}

// shortage names something that the job needs and c lacks, or returns "". c is what running jobs leave free of a worker.
func (c Capacity) shortage(need Need) string {
	// CPUs are counted in thousandths, and a difference of floats may be off by less.
	const rounding = 0.0005
	switch {
	case need.Alone:
		return "a worker to itself after its failed attempts"
	case c.Slots < 1:
		return "a slot"
	case need.GPUs > c.GPUs:
		return counted(float64(need.GPUs), "GPU")
	case need.CPUs > c.CPUs+rounding:
		return counted(need.CPUs, "CPU")
	case need.MemoryBytes > c.MemoryBytes:
		return fmt.Sprintf("%d MB of memory", need.MemoryBytes>>20)
	case need.DiskBytes > c.DiskBytes:
		return fmt.Sprintf("%d MB of disk", need.DiskBytes>>20)
	}
	return ""
}

func counted(amount float64, unit string) string {
	if amount == 1 {
		return "1 " + unit
	}
	return fmt.Sprintf("%g %ss", amount, unit)
}
