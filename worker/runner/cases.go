package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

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

	limits, outcome := a.job.Limits, &a.run.Outcome
	outcome.Status, outcome.Cases = jobs.StatusOK, make([]jobs.CaseResult, 0, len(cases))
	timeLeft, roomLeft := limits.TotalSeconds.Duration(), int(limits.TotalOutputBytes)
	outOfTime := fmt.Sprintf("The cases ran for more than %g s in all (limits.total_seconds).", limits.TotalSeconds)
	for i, c := range cases {
		if timeLeft <= 0 {
			a.noteFault(jobs.Execution{Status: jobs.StatusTimeout, Message: outOfTime})
			break
		}
		wall := min(limits.WallSeconds.Duration(), timeLeft)
		result, err := a.runCase(ctx, program, c, wall)
		if err != nil {
			return err
		}
		spent := time.Duration(result.Usage.WallMS) * time.Millisecond
		if timeLeft -= spent; result.Status == jobs.StatusTimeout && wall == timeLeft+spent && timeLeft < time.Millisecond {
			result.Message, timeLeft = outOfTime, 0
		}
		a.secrets.maskCase(&result)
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
		label += fmt.Sprintf(" (%.60q)", result.Name)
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
