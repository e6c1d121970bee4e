package admit

import "example.com/kiln/jobs"

// refuseUnsupported refuses the fields that this version cannot honour, so that none is ignored in silence.
func refuseUnsupported(job *jobs.Job) error {
	if job.Webhook != nil {
		return &jobs.FieldError{Field: "webhook", Problem: "is not supported by this version of kiln; leave it out"}
	}
	return nil
}
