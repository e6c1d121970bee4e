package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

const problemType = "application/problem+json"

func problem(status int, format string, args ...any) *jobs.Problem {
	return &jobs.Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

func fieldProblem(field, cause string) *jobs.Problem {
	refusal := problem(http.StatusBadRequest, "%s", (&jobs.FieldError{Field: field, Problem: cause}).Error())
	refusal.Field = field
	return refusal
}

func tooLarge(what string, limit int, remedy string) *jobs.Problem {
	return problem(http.StatusRequestEntityTooLarge, "the %s is larger than the maximum of %d MiB; %s", what, limit>>20, remedy)
}

// explain turns err into the problem that the caller sees. The causes of kiln's own failures go only to the log.
func (s *Server) explain(r *http.Request, err error) *jobs.Problem {
	if refusal, ok := errors.AsType[*jobs.Problem](err); ok {
		return refusal
	}
	if fault, ok := errors.AsType[*jobs.FieldError](err); ok {
		return fieldProblem(fault.Field, fault.Problem)
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return problem(http.StatusNotFound, "this tenant has nothing at %.200q; it may have passed its retention", r.URL.Path)
	case errors.Is(err, store.ErrBadCursor):
		return fieldProblem("cursor", "is not one that this listing gave out")
	case !errors.Is(r.Context().Err(), context.Canceled):
		// The pattern, unlike the path, can hold no key.
		s.log.Error("request failed", "route", r.Pattern, "error", err)
	}
	if !store.IsTransient(err) {
		return problem(http.StatusInternalServerError, "kiln failed; its log says why")
	}
	unavailable := problem(http.StatusServiceUnavailable, "kiln cannot answer just now, and its log says why; try again")
	unavailable.RetryAfterSeconds = 1
	return unavailable
}

func problemHeaders(refusal *jobs.Problem) http.Header {
	header := http.Header{}
	if refusal.RetryAfterSeconds > 0 {
		header.Set("Retry-After", strconv.Itoa(refusal.RetryAfterSeconds))
	}
	if refusal.Status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", `Bearer realm="kiln"`)
	}
	return header
}

// writeProblem writes a problem from outside a huma handler.
func writeProblem(w http.ResponseWriter, refusal *jobs.Problem) {
	for name, values := range problemHeaders(refusal) {
		w.Header()[name] = values
	}
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(refusal.Status)
	_ = writeJSON(w, refusal)
}

// problemError adapts jobs.Problem to huma.StatusError.
type problemError jobs.Problem

func (p *problemError) Error() string { return p.Detail }

func (p *problemError) GetStatus() int { return p.Status }

func (p *problemError) ContentType(string) string { return problemType }

// This makes huma report an invalid parameter in the same form as every other refusal.
func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		for _, cause := range causes {
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				_, name, _ := strings.Cut(detail.Location, ".")
				return (*problemError)(fieldProblem(name, strings.TrimPrefix(detail.Message, "invalid value: ")))
			}
		}
		return (*problemError)(problem(status, "%s", message))
	}
}
