package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/kiln/jobs"
)

// minPidsToFork leaves a job with very few pids all of them: a paused interpreter takes one.
const minPidsToFork = 16

// runCases runs the cases in order and sums them up in the outcome.
func (a *attempt) runCases(ctx context.Context, program *stage, cases []jobs.Case) error {
	program.repeats = len(cases) > 1
	hasArgs := slices.ContainsFunc(cases, func(c jobs.Case) bool { return len(c.Args) > 0 })
	if program.repeats && (hasArgs || program.spec.Pids < minPidsToFork) {
		program.warm, program.spec.Warm = nil, nil
	}

	outcome := &a.run.Outcome
	outcome.Status, outcome.Cases = jobs.StatusOK, make([]jobs.CaseResult, 0, len(cases))
	roomLeft := int(a.job.Limits.TotalOutputBytes)
	for i, c := range cases {
		timeLeft := a.clock.left()
		if i == 0 {
			timeLeft = a.clock.total // As for a job without cases, loading comes out of the grace.
		}
		if timeLeft <= 0 {
			return a.stopCases()
		}
		result, err := a.runCase(ctx, program, c, timeLeft)
		if errors.Is(err, errOutOfTime) || err != nil && errors.Is(context.Cause(ctx), errOutOfTime) {
			return a.stopCases()
		} else if err != nil {
			return err
		}
		roomLeft -= a.fitOutput(&result, roomLeft)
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

// stopCases ends a job whose time is up before its cases are. An earlier fault keeps its status.
func (a *attempt) stopCases() error {
	end := a.outOfTime()
	if end.status == jobs.StatusCheckerError {
		return end
	}
	a.noteFault(jobs.Execution{Status: end.status, Message: end.message})
	if a.judged {
		a.run.Outcome.Verdict = jobs.VerdictFailed
	}
	return nil
}

// fitOutput cuts what a judged case keeps down to room bytes, and returns how many it takes.
func (a *attempt) fitOutput(result *jobs.CaseResult, room int) (taken int) {
	if !a.keepsOutput(&result.Execution) {
		result.SetOutput(nil, nil)
		result.Returned = nil
		return 0
	}
	cut := func(data []byte) []byte {
		if len(data) > room-taken {
			data, result.Truncated = data[:room-taken], true
		}
		taken += len(data)
		return data
	}
	if len(result.Returned) > room {
		result.Returned, result.Truncated = nil, true
	}
	taken = len(result.Returned)
	result.SetOutput(cut(result.StdoutBytes()), cut(result.StderrBytes()))
	return taken
}

func (a *attempt) addCase(index int, result jobs.CaseResult) {
	outcome := &a.run.Outcome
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
	a.noteFault(result.Execution)
}

// noteFault gives the job the status of its first case that is not ok, or
// failing that the message of its first wrong answer.
func (a *attempt) noteFault(fault jobs.Execution) {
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
