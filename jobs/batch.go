package jobs

import "time"

// The largest submissions, as JSON. Larger inputs go in blobs.
const (
	MaxJobBytes   = 64 << 20
	MaxBatchBytes = 256 << 20
	MaxBatchJobs  = 200_000
)

// Batch is jobs that are admitted whole or refused whole.
type Batch struct {
	Name     string   `json:"name,omitzero"`
	Defaults *Job     `json:"defaults,omitzero" doc:"Job fields for the jobs that leave them out."`
	Webhook  *Webhook `json:"webhook,omitzero"`
	Jobs     []Job    `json:"jobs"`
}

// BatchStatus is how far a batch has come.
type BatchStatus struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	State    State           `json:"state" enum:"queued,running,done"`
	Total    int             `json:"total"`
	Done     int             `json:"done"`
	Statuses map[Status]int  `json:"statuses"`
	Verdicts map[Verdict]int `json:"verdicts"`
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
