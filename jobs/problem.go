package jobs

// Problem is the error with which the server refuses a request. Its JSON is an RFC 9457 problem document.
type Problem struct {
	// Type is set where the status alone does not say what to do.
	Type   string `json:"type,omitzero"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Detail is a whole sentence, with the field in it.
	Detail string `json:"detail"`
	// Field is the path of the field at fault, such as jobs[3].limits.memory_mb.
	Field string `json:"field,omitzero"`
	// Errno names the system's error, such as ENOENT, if a held sandbox refused a call to a process, a file or a port.
	Errno string `json:"errno,omitzero"`
	// RetryAfterSeconds is set when the same request may succeed later.
	RetryAfterSeconds int `json:"retry_after_seconds,omitzero"`
}

// ProblemBatchOverCap is the Type of a 429 for a batch with more jobs than the tenant may have queued. Retrying
// helps only once the operator has raised the tenant's cap.
const ProblemBatchOverCap = "urn:kiln:problem:batch-over-cap"

// ProblemNoBucket is the Type of a 409 for a build on a fleet that has no object storage.
const ProblemNoBucket = "urn:kiln:problem:no-bucket"

func (p *Problem) Error() string { return p.Detail }
