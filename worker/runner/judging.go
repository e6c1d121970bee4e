package runner

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
	"example.com/kiln/worker/judge"
)

// judges says whether a run of c has a verdict.
func (a *attempt) judges(c jobs.Case) bool {
	return c.ExpectedStdout != nil || a.job.EntryPoint != "" && c.Expected != nil || a.job.Tests != nil || a.job.Checker != nil || a.job.Interactor != nil
}

// runFunc is stage.run, or what stands in for it.
type runFunc func(context.Context, sandbox.Command) (sandbox.Result, error)

// runCase runs the program by run, on one input and for at most timeLeft, judges it, and masks its output.
// The expected output stays on the host. With an error, the result has the output so far.
func (a *attempt) runCase(ctx context.Context, program *stage, run runFunc, c jobs.Case, timeLeft time.Duration) (jobs.CaseResult, error) {
	input, err := a.inputOf(ctx, c)
	if err != nil {
		return jobs.CaseResult{}, err
	}
	limits := a.job.Limits
	follow, flush := a.secrets.maskLive(int(limits.OutputBytes), a.task.Follow)
	command := sandbox.Command{
		Argv: c.Args, Stdin: input, Follow: follow, Grace: program.reportGrace(),
		Wall: min(limits.WallSeconds.Duration(), timeLeft), CPU: limits.CPUSeconds.Duration(), OutputBytes: int64(limits.OutputBytes),
	}
	var ran sandbox.Result
	var talk *interaction
	if a.job.Interactor != nil {
		ran, talk, err = a.interact(ctx, program, c, command)
	} else {
		ran, err = run(ctx, command)
	}
	flush(ran.Truncated)
	if program.inKernel {
		a.keepDisplays(ran.Reply)
	}

	result := jobs.CaseResult{Name: c.Name, Execution: describe(ran, limits)}
	switch {
	case err != nil:
		result.Status, result.Message, result.ExitCode = "", "", nil
	case ran.Limit == wire.LimitWall && timeLeft < limits.WallSeconds.Duration():
		fault := a.outOfTime()
		result.Message = fault.message
		if fault.status == jobs.StatusCheckerError {
			err = fault
		}
	case ran.StartError != "":
		result.Message = a.secrets.maskText(result.Message)
	// Trusting stderr is safe here: a program that fakes the message gets only the status that filling its memory would give it.
	case result.Status == jobs.StatusRuntimeError && program.outOfMemory != nil && program.outOfMemory.Match(ran.Stderr):
		result.Status = jobs.StatusMemoryLimit
		result.Message = fmt.Sprintf("The program needed more heap than fits in %d MB of memory (limits.memory_mb).", limits.MemoryMB)
	}
	if err == nil && talk != nil {
		err = a.judgeInteraction(ctx, talk, c, input, &result)
	} else if err == nil {
		err = a.judgeCase(ctx, program, c, input, ran, &result)
	}
	a.secrets.maskOutput(&result, int(limits.OutputBytes))
	return result, err
}

// judgeCase gives result its returned value and its verdict, if it has them.
func (a *attempt) judgeCase(ctx context.Context, program *stage, c jobs.Case, input []byte, ran sandbox.Result, result *jobs.CaseResult) error {
	if a.job.EntryPoint != "" {
		// Clients could not read a result that held such a value, so it fails even where nothing is expected.
		if tooDeep := judge.TooDeep(ran.Reply); tooDeep != "" {
			result.Verdict, result.Message = jobs.VerdictFailed, cmp.Or(result.Message, tooDeep)
			a.judged = true
			return nil
		}
		if jsontext.Value(ran.Reply).IsValid() {
			result.Returned = ran.Reply
		}
	}
	if !a.judges(c) {
		return nil
	}
	if result.Status == jobs.StatusOK {
		var err error
		if result.Message, result.Mismatch, err = a.faultOf(ctx, program, c, input, ran); err != nil {
			return err
		}
	}
	result.Verdict = verdictFor(result.Message)
	return nil
}

// verdictFor returns the verdict of a judged run, which has a message only if something was wrong.
func verdictFor(message string) jobs.Verdict {
	if message != "" {
		return jobs.VerdictFailed
	}
	return jobs.VerdictPassed
}

// inputOf returns the program's stdin. An entry point's driver reads the arguments there.
func (a *attempt) inputOf(ctx context.Context, c jobs.Case) ([]byte, error) {
	if a.job.EntryPoint != "" {
		return json.Marshal(c.Call)
	}
	return a.bytesOf(ctx, cmp.Or(c.Stdin, a.job.Stdin))
}

// faultOf says what is wrong with the answer of a run whose status is ok, and where in stdout. It returns "" if the answer is right.
func (a *attempt) faultOf(ctx context.Context, program *stage, c jobs.Case, input []byte, ran sandbox.Result) (fault string, place *jobs.Mismatch, err error) {
	if len(program.proof) > 0 && !bytes.Contains(ran.Reply, program.proof) {
		return "The program exited before its tests had run to their end.", nil, nil
	}
	if a.job.EntryPoint != "" && len(ran.Reply) == 0 {
		return "The program exited before its entry point returned.", nil, nil
	}
	expected, err := a.bytesOf(ctx, c.ExpectedStdout)
	switch {
	case err != nil:
	case a.job.Checker != nil && a.job.EntryPoint != "":
		fault, err = a.check(ctx, input, c.Expected, ran.Reply)
	case a.job.Checker != nil:
		fault, err = a.check(ctx, input, expected, ran.Stdout)
	default:
		return a.compare(ctx, c, expected, ran)
	}
	return fault, nil, err
}

// compare is faultOf for a job that has no checker.
func (a *attempt) compare(ctx context.Context, c jobs.Case, expected []byte, ran sandbox.Result) (difference string, place *jobs.Mismatch, err error) {
	rule := judge.Rule{Compare: a.job.Compare, Tolerance: a.job.Tolerance, ToleranceKind: a.job.ToleranceKind, IgnoreCase: a.job.IgnoreCase}
	if a.job.EntryPoint != "" && c.Expected != nil {
		difference, _ = rule.Value(ctx, c.Expected, ran.Reply)
		for _, other := range c.AlsoExpected {
			if _, same := rule.Value(ctx, other, ran.Reply); same {
				difference = ""
			}
		}
	}
	if difference == "" && c.ExpectedStdout != nil {
		difference, place = rule.Stdout(ctx, expected, ran.Stdout)
	}
	// A difference shows an excerpt, which might hold too little of a secret to be masked.
	switch {
	case difference == "":
		return "", nil, nil
	case ctx.Err() != nil:
		return "", nil, context.Cause(ctx)
	case a.secrets.set.In(ran.Stdout) || a.secrets.inReply(ran.Reply):
		return "The output is wrong; the difference is not shown, since the output holds a secret.", nil, nil
	case a.secrets.set.In(expected) || a.secrets.inReply(c.Expected):
		return "The output is wrong; the difference is not shown, since what is expected holds a secret.", nil, nil
	}
	return a.secrets.maskText(difference), place, nil
}
