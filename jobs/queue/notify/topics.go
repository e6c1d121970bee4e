package notify

// Topic is a kind of notification.
type Topic string

// The topics.
const (
	// Backlog says that jobs have joined their lanes.
	Backlog Topic = "backlog"
	// Finished names jobs that are done, and their batches. Completed names batches that are done.
	Finished  Topic = "finished"
	Completed Topic = "completed"
	// Vacated names unfinished jobs that have given up their places in the window: requeued jobs, and held sandboxes that have opened.
	Vacated Topic = "vacated"
	// Cancelled says that some running job has been cancelled.
	Cancelled Topic = "cancelled"
	// Fleet says that a worker has come, gone or changed. Vacancy says that the leader has resigned.
	Fleet   Topic = "fleet"
	Vacancy Topic = "vacancy"
	// Images names images that waiting jobs need. With no names, it asks workers to list theirs again.
	Images Topic = "images"
	// Pulls names, as WORKER=ID, what workers should pull or keep. It is repeated for as long as jobs wait for that.
	Pulls Topic = "pulls"
	// Followed names jobs that someone follows. It is repeated for as long as they do.
	Followed Topic = "followed"
	// Printed names followed jobs whose output in Redis has been brought up to date.
	Printed Topic = "printed"
	// Opened names held sandboxes that a worker has claimed.
	Opened Topic = "opened"
	// Stepped names held sandboxes that have been sent a step.
	Stepped Topic = "stepped"
	// SandboxChanged names held sandboxes whose running step has been cancelled, or whose lifetime has been set.
	SandboxChanged Topic = "sandbox-changed"
	// Outbox says that there are webhooks to send.
	Outbox Topic = "outbox"
)
