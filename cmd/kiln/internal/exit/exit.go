// Package exit maps the error that a command returns to the exit code of the process.
package exit

import (
	"context"
	"errors"
	"net/http"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/kiln/client/jobfile"
	"example.com/kiln/jobs"
)

// The exit codes that are kiln's own. The last three are those that a shell and timeout(1) give.
const (
	CodeFailure     = 1
	CodeBadInput    = 2
	CodeTimeout     = 124
	CodeInterrupted = 128 + int(syscall.SIGINT)
	CodeClosedPipe  = 128 + int(syscall.SIGPIPE)
)

// ErrOutputClosed means that the reader of stdout has gone, as in `kiln run … | head`.
var ErrOutputClosed = errors.New("the output was closed")

// Error makes the process exit with Code. If Cause is nil, nothing more is printed.
type Error struct {
	Code  int
	Cause error
}

func (e *Error) Error() string {
	if e.Cause == nil {
		return "failed"
	}
	return e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// BadInput marks err as the user's mistake.
func BadInput(err error) error { return &Error{Code: CodeBadInput, Cause: err} }

// Code returns the exit code for a command that ran with ctx and returned err, and whether err should be printed.
func Code(ctx context.Context, err error) (code int, show bool) {
	explicit, isExplicit := errors.AsType[*Error](err)
	switch {
	case err == nil:
		return 0, false
	case isExplicit && explicit.Cause == nil:
		return explicit.Code, false
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		return CodeInterrupted, false
	case errors.Is(err, ErrOutputClosed):
		return CodeClosedPipe, false
	case isExplicit:
		return explicit.Code, true
	case isBadInput(err):
		return CodeBadInput, true
	}
	return CodeFailure, true
}

func isBadInput(err error) bool {
	if problem, ok := errors.AsType[*jobs.Problem](err); ok {
		switch problem.Status {
		case http.StatusBadRequest, http.StatusNotFound, http.StatusConflict,
			http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
			return true
		case http.StatusTooManyRequests:
			return problem.Type == jobs.ProblemBatchOverCap
		}
	}
	return errors.As(err, new(*jobfile.Fault)) || errors.As(err, new(*jobs.FieldError))
}

// LikeProgram returns the error that makes kiln exit as the job's program would have outside a sandbox.
func LikeProgram(result *jobs.Result) error {
	failure := &Error{Code: CodeFailure, Cause: errors.New(string(result.Status) + ": " + result.Message)}
	switch {
	case result.Status == jobs.StatusOK:
		return nil
	case result.Status == jobs.StatusRuntimeError && result.ExitCode != nil && *result.ExitCode != 0:
		return &Error{Code: *result.ExitCode}
	case result.Status == jobs.StatusTimeout:
		failure.Code = CodeTimeout
	case unix.SignalNum(result.Signal) != 0:
		failure.Code = 128 + int(unix.SignalNum(result.Signal))
	}
	return failure
}
