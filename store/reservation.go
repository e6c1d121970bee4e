package store

// Capacity is an amount of a worker's slots and resources.
type Capacity struct {
	Slots int `json:"slots"`
	Resources
}

// Reservation says that a worker keeps capacity for jobs that do not fit beside those that it runs.
type Reservation struct {
	// Jobs are the jobs that the capacity is kept for. They stay released and unclaimed.
	Jobs []string `json:"jobs"`
	// Blockers are the running jobs that they wait for, and Free is what those leave of the worker.
	Blockers []string `json:"blockers"`
	Free     Capacity `json:"free"`
	// Backfilling says that the worker takes jobs that fit in Free. Otherwise it takes none for now.
	Backfilling bool `json:"backfilling,omitzero"`
}

// Backfilling says whether the worker takes only the jobs that fit beside its reservation's blockers.
func (p Profile) Backfilling() bool { return p.Reservation != nil && p.Reservation.Backfilling }

// Offered returns the profile by which jobs are routed to the worker. While it backfills, that is a smaller worker's.
func (p Profile) Offered() Profile {
	if p.Backfilling() {
		p.Slots, p.Resources = p.Reservation.Free.Slots, p.Reservation.Free.Resources
	}
	return p
}
