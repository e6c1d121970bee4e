package jobs

import "time"

// These are the limits of a submission. The sizes are those of its JSON, so larger inputs must go in blobs.
const (
	MaxJobBytes   = 64 << 20
	MaxBatchBytes = 256 << 20
	MaxBatchJobs  = 200_000
)

// Batch is a list of jobs that are admitted together or refused together.
type Batch struct {
	Name     string   `json:"name,omitzero"`
	Defaults *Job     `json:"defaults,omitzero" doc:"Job fields for the jobs that leave them out."`
	Webhook  *Webhook `json:"webhook,omitzero"`
	Jobs     []Job    `json:"jobs"`
}

// BatchStatus is a batch's state, with counts of its finished jobs.
type BatchStatus struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	State    State           `json:"state" enum:"queued,running,done"`
	Total    int             `json:"total"`
	Done     int             `json:"done"`
	Statuses map[Status]int  `json:"statuses"`
	Verdicts map[Verdict]int `json:"verdicts"`
	// Errors counts the jobs that have no verdict, and ended neither as ok nor as cancelled.
	Errors int `json:"errors,omitzero"`
	// Waiting says why queued jobs cannot start yet, when the reason is not just their turn.
	Waiting    string      `json:"waiting,omitzero"`
	Usage      UsageTotals `json:"usage"`
	CreatedAt  time.Time   `json:"created_at"`
	FinishedAt time.Time   `json:"finished_at,omitzero"`
}

// UsageTotals sums the usage of finished jobs.
type UsageTotals struct {
	Jobs   int64 `json:"jobs"`
	WallMS int64 `json:"wall_ms"`
	CPUMS  int64 `json:"cpu_ms"`
}
