package worker

import (
	"slices"
	"sync"

	"example.com/kiln/store"
)

// activity is the part of a worker's profile that changes with its jobs.
// The dispatcher routes by it, and API nodes tell from it why a job waits.
type activity struct {
	changed func()

	mu   sync.Mutex
	held space
	// reservations has one entry for each job. Each lies within what the one before leaves free.
	reservations []jobReservation
	setups       []string
}

type jobReservation struct {
	job string
	store.Reservation
}

func (a *activity) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	a.changed()
}

// noteHeld counts a held sandbox until closed is called.
func (a *activity) noteHeld(need space) (closed func()) {
	a.update(func() { a.held = a.held.plus(1, need) })
	return func() { a.update(func() { a.held = a.held.plus(-1, need) }) }
}

// noteSetup lists a cached set-up as running until ended is called.
func (a *activity) noteSetup(id string) (ended func()) {
	a.update(func() { a.setups = append(a.setups, id) })
	return func() {
		a.update(func() {
			i := slices.Index(a.setups, id)
			a.setups = slices.Delete(a.setups, i, i+1)
		})
	}
}

// reserve makes or replaces a job's reservation, which must be the innermost.
func (a *activity) reserve(job string, reservation store.Reservation) {
	a.update(func() {
		a.dropReservation(job)
		a.reservations = append(a.reservations, jobReservation{job, reservation})
	})
}

func (a *activity) endReservation(job string) { a.update(func() { a.dropReservation(job) }) }

func (a *activity) dropReservation(job string) {
	a.reservations = slices.DeleteFunc(a.reservations, func(r jobReservation) bool { return r.job == job })
}

// describe fills in the profile. Its reservation is the innermost one that backfills, since the worker takes jobs by that.
func (a *activity) describe(profile *store.Profile) {
	a.mu.Lock()
	defer a.mu.Unlock()
	profile.Held, profile.Setups = a.held.capacity(), slices.Sorted(slices.Values(a.setups))
	var reserved []string
	for _, r := range a.reservations {
		reserved = append(reserved, r.job)
		if profile.Reservation == nil || r.Backfilling {
			profile.Reservation = &r.Reservation
		}
	}
	if profile.Reservation != nil {
		profile.Reservation.Jobs = reserved
	}
}
