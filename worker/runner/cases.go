package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/kiln/jobs"
)

// minPidsToFork is the least pids limit at which cases fork a paused interpreter, which itself takes one pid.
const minPidsToFork = 16

// runCases runs the cases in order and sums them up in the outcome.
func (a *attempt) runCases(ctx context.Context, program *stage, cases []jobs.Case) error {
	program.repeats = len(cases) > 1
	hasArgs := slices.ContainsFunc(cases, func(c jobs.Case) bool { return len(c.Args) > 0 })
	if program.repeats && (hasArgs || program.spec.Pids < minPidsToFork) {
		program.startCold()
	}

	runCase := func(ctx context.Context, c jobs.Case, timeLeft time.Duration) (jobs.CaseResult, error) {
		return a.runCase(ctx, program, program.run, c, timeLeft)
	}
	if program.repeats && len(program.sharedArgv) > 0 {
		runCase = (&sharedProcess{program: program}).runCase
	}

	outcome := &a.run.Outcome
	outcome.Status, outcome.Cases = jobs.StatusOK, make([]jobs.CaseResult, 0, len(cases))
	bytesLeft := int(a.job.Limits.TotalOutputBytes)
	for i, c := range cases {
		timeLeft := a.clock.left()
		if i == 0 {
			timeLeft = a.clock.total // As in a job without cases, the time spent on loading comes out of the grace period.
		}
		if timeLeft <= 0 {
			return a.stopCases()
		}
		result, err := runCase(ctx, c, timeLeft)
		if err != nil && errors.Is(context.Cause(ctx), errOutOfTime) {
			return a.stopCases()
		}
		if err != nil {
			return err
		}
		bytesLeft -= a.fitOutput(&result, bytesLeft)
		a.addCase(i, result)
		if !result.Good() && a.job.FailFast != nil && *a.job.FailFast {
			break
		}
	}

	if a.judged {
		outcome.Verdict = jobs.VerdictFailed
		if *outcome.CasesPassed == len(cases) {
			outcome.Verdict = jobs.VerdictPassed
		}
	}
	return nil
}

// stopCases ends a job that has run out of time with cases left. If an earlier case failed, the job keeps that status.
func (a *attempt) stopCases() error {
	fault := a.outOfTime()
	if fault.status == jobs.StatusCheckerError {
		return fault
	}
	a.noteFailedCase(jobs.Execution{Status: fault.status, Message: fault.message})
	if a.judged {
		a.run.Outcome.Verdict = jobs.VerdictFailed
	}
	return nil
}

// fitOutput truncates a case's output and returned value to limit bytes in all, and returns how many bytes remain.
func (a *attempt) fitOutput(result *jobs.CaseResult, limit int) (taken int) {
	if !a.keepsOutput(&result.Execution) {
		result.SetOutput(nil, nil)
		result.Returned, result.Mismatch = nil, nil
		return 0
	}
	cut := func(data []byte) []byte {
		if len(data) > limit-taken {
			data, result.Truncated = data[:limit-taken], true
		}
		taken += len(data)
		return data
	}
	if len(result.Returned) > limit {
		result.Returned, result.Truncated = nil, true
	}
	taken = len(result.Returned)
	stdout := cut(result.StdoutBytes())
	stderr := cut(result.StderrBytes())
	result.SetOutput(stdout, stderr)
	return taken
}

// maxMismatches is how many of a job's failed cases get a Mismatch, which is no part of its limit on output.
const maxMismatches = 100

func (a *attempt) addCase(index int, result jobs.CaseResult) {
	outcome := &a.run.Outcome
	if len(outcome.Cases)-*outcome.CasesPassed >= maxMismatches {
		result.Mismatch = nil
	}
	outcome.Cases = append(outcome.Cases, result)
	outcome.Truncated = outcome.Truncated || result.Truncated
	outcome.Usage.WallMS += result.Usage.WallMS
	outcome.Usage.CPUMS += result.Usage.CPUMS
	outcome.Usage.PeakMemoryBytes = max(outcome.Usage.PeakMemoryBytes, result.Usage.PeakMemoryBytes)
	if result.Good() {
		*outcome.CasesPassed++
		return
	}
	label := fmt.Sprintf("Case %d", index+1)
	if result.Name != "" {
		label += fmt.Sprintf(" (%.60q)", a.secrets.maskText(result.Name))
	}
	result.Message = label + ": " + result.Message
	a.noteFailedCase(result.Execution)
}

// noteFailedCase gives the job the status of its first case that is not ok, or
// failing that the message of its first wrong answer.
func (a *attempt) noteFailedCase(fault jobs.Execution) {
	outcome := &a.run.Outcome
	switch {
	case outcome.Status != jobs.StatusOK:
	case fault.Status != jobs.StatusOK:
		outcome.Status, outcome.Message = fault.Status, fault.Message
		outcome.ExitCode, outcome.Signal = fault.ExitCode, fault.Signal
	case outcome.Message == "":
		outcome.Message = fault.Message
	}
}
