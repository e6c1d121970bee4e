package admit

import (
	"errors"
	"fmt"
	"net/http"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func problem(status int, field, detail string) *jobs.Problem {
	return &jobs.Problem{Title: http.StatusText(status), Status: status, Detail: detail, Field: field}
}

func tooLarge(field, format string, args ...any) *jobs.Problem {
	cause := jobs.FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
	return problem(http.StatusRequestEntityTooLarge, field, cause.Error())
}

// asProblem turns each kind of refusal into its problem document. Other errors pass unchanged.
func asProblem(err error) error {
	if invalid, ok := errors.AsType[*jobs.FieldError](err); ok {
		return problem(http.StatusBadRequest, invalid.Field, invalid.Error())
	}
	if full, ok := errors.AsType[*store.QueueFullError](err); ok {
		refusal := problem(http.StatusTooManyRequests, "", full.Error())
		refusal.RetryAfterSeconds = retryAfterSeconds
		if full.Adding > full.Cap {
			refusal.Type = jobs.ProblemBatchOverCap
		}
		return refusal
	}
	if isOverQuota(err) {
		return quotaProblem(err)
	}
	if errors.Is(err, store.ErrKeyReused) {
		return problem(http.StatusConflict, "idempotency_key", store.ErrKeyReused.Error())
	}
	return err
}
