package worker

import (
	"slices"
	"sync"

	"example.com/kiln/store"
)

// workload is the part of a worker's profile that changes with its jobs.
// The dispatcher routes jobs by it, and API nodes use it to explain why a job waits.
type workload struct {
	changed func()

	mu sync.Mutex
	// held is what the open held sandboxes keep.
	held amount
	// reservations has one entry for each reserved job, oldest first. Each lies within what the one before leaves free.
	reservations []jobReservation
	setups       []string
}

type jobReservation struct {
	job string
	store.Reservation
}

func (w *workload) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	w.changed()
}

// noteHeldSandbox counts a held sandbox until closed is called.
func (w *workload) noteHeldSandbox(need amount) (closed func()) {
	w.update(func() { w.held = w.held.plus(need) })
	return func() { w.update(func() { w.held = w.held.minus(need) }) }
}

// noteSetup lists a cached set-up as running until ended is called.
func (w *workload) noteSetup(id string) (ended func()) {
	w.update(func() { w.setups = append(w.setups, id) })
	return func() {
		w.update(func() {
			i := slices.Index(w.setups, id)
			w.setups = slices.Delete(w.setups, i, i+1)
		})
	}
}

// reserve makes or replaces a job's reservation, which must be the newest.
func (w *workload) reserve(job string, reservation store.Reservation) {
	w.update(func() {
		w.dropReservation(job)
		w.reservations = append(w.reservations, jobReservation{job, reservation})
	})
}

func (w *workload) endReservation(job string) { w.update(func() { w.dropReservation(job) }) }

func (w *workload) dropReservation(job string) {
	w.reservations = slices.DeleteFunc(w.reservations, func(r jobReservation) bool { return r.job == job })
}

// describe fills in its part of the profile. Of several reservations it shows
// the newest that backfills, because that one decides which jobs the worker takes.
func (w *workload) describe(profile *store.Profile) {
	w.mu.Lock()
	defer w.mu.Unlock()
	profile.Held, profile.Setups = w.held.capacity(), slices.Sorted(slices.Values(w.setups))
	var reserved []string
	for _, r := range w.reservations {
		reserved = append(reserved, r.job)
		if profile.Reservation == nil || r.Backfilling {
			profile.Reservation = &r.Reservation
		}
	}
	if profile.Reservation != nil {
		profile.Reservation.Jobs = reserved
	}
}
