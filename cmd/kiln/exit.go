package main

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"syscall"

	"example.com/kiln/client/jobfile"
	"example.com/kiln/jobs"
)

const (
	exitFailure     = 1
	exitBadInput    = 2
	exitInterrupted = 128 + int(syscall.SIGINT)
	exitClosedPipe  = 128 + int(syscall.SIGPIPE)
)

// exitError ends the process with a code. Without a cause, all has been said.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return "failed"
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// badInput marks a fault of the caller's.
func badInput(err error) error { return &exitError{code: exitBadInput, cause: err} }

// report prints what a command ended with, and returns its exit code.
func (t *terminal) report(ctx context.Context, err error) int {
	var exit *exitError
	switch {
	case err == nil:
		return 0
	case errors.As(err, &exit) && exit.cause == nil:
		return exit.code
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		return exitInterrupted
	case errors.Is(err, errOutputClosed):
		return exitClosedPipe
	}
	t.printError(err)
	switch {
	case exit != nil:
		return exit.code
	case isBadInput(err):
		return exitBadInput
	}
	return exitFailure
}

func isBadInput(err error) bool {
	var problem *jobs.Problem
	if errors.As(err, &problem) {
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

func (t *terminal) printError(err error) {
	for line := range strings.Lines(err.Error()) {
		if line = strings.TrimSpace(line); line != "" {
			t.notef("kiln: %s", printable(line))
		}
	}
	if errors.Is(err, syscall.ENOSPC) {
		t.notef("kiln: the disk is full; free some space and try again")
	}
}
