package admit

import "example.com/kiln/jobs"

// refuseUnsupported refuses the fields that this version cannot honour, so that
// none is ignored in silence and no secret is stored in the clear.
func refuseUnsupported(job *jobs.Job) error {
	var field string
	switch {
	case len(job.Secrets) > 0:
		field = "secrets"
	case job.Setup != nil:
		field = "setup"
	case job.Network != nil:
		field = "network"
	case job.Archive != nil:
		field = "archive"
	case job.JUnit != "":
		field = "junit"
	case job.Webhook != nil:
		field = "webhook"
	default:
		return nil
	}
	return &jobs.FieldError{Field: field, Problem: "is not supported by this version of kiln; leave it out"}
}
