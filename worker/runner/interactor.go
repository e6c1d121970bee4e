package runner

import (
	"context"
	"errors"
	"sync/atomic"
	"syscall"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// interaction is one run of a job's program together with its interactor.
type interaction struct {
	*checker
	result sandbox.Result
	// first says that the interactor ended before the program did.
	first bool
}

// interact runs the program, with its stdin and stdout joined to the interactor's. command.Stdin is the
// interactor's input. The program's result has the streams and the end that count for its status.
func (a *attempt) interact(ctx context.Context, program *stage, c jobs.Case, command sandbox.Command) (sandbox.Result, *interaction, error) {
	if err := blameChecker("interactor", a.prepareInteractor(ctx, c, command.Stdin)); err != nil {
		return sandbox.Result{}, nil, err
	}
	// The interactor's time must not run while the program's sandbox starts.
	if err := program.prepare(ctx); err != nil {
		return sandbox.Result{}, nil, asJobFault(err)
	}
	talk, ours := &interaction{checker: a.interactor}, a.interactor.command()
	ours.Wall += command.Wall // It waits for the program.
	ours, command.Stdin = a.interactor.complete(ours), nil
	toProgram, toInteractor, stop := sandbox.NewFeed(), sandbox.NewFeed(), make(chan struct{})
	command.Feed, command.Interrupt, command.Follow = toProgram, stop, feeding(toInteractor, command.Follow)
	ours.Feed, ours.Follow = toInteractor, feeding(toProgram, nil)

	// Each learns of the other's end only once that is noted, so the one that caused the other's failure is first.
	var programEnded atomic.Bool
	ended := make(chan error)
	talk.auditCommand(purposeCheck, talk.user, ours)
	go func() {
		var err error
		talk.result, err = talk.box.Run(ctx, ours)
		talk.first = !programEnded.Load()
		if err != nil || !talk.protocol.accepts(talk.result) {
			close(stop)
		} else {
			toProgram.Close()
		}
		ended <- err
	}()
	ran, err := program.runPrepared(ctx, command)
	programEnded.Store(true)
	toInteractor.Close()
	interactorErr := <-ended
	talk.auditKill(purposeCheck, talk.result, interactorErr)
	if talk.first && !talk.protocol.accepts(talk.result) {
		// Whatever the program did after that is not what is wrong with it.
		ran.Limit, ran.Signal, ran.Code = "", 0, 0
	}
	return ran, talk, errors.Join(err, interactorErr)
}

// feeding returns a follower that adds stdout to feed, and passes all output on to next, if that is set.
func feeding(feed *sandbox.Feed, next func(sandbox.Stream, []byte)) func(sandbox.Stream, []byte) {
	return func(stream sandbox.Stream, data []byte) {
		if stream == sandbox.Stdout {
			feed.Add(data)
		}
		if next != nil {
			next(stream, data)
		}
	}
}

func (a *attempt) prepareInteractor(ctx context.Context, c jobs.Case, input []byte) (err error) {
	if a.interactor == nil {
		if a.interactor, err = a.buildChecker(ctx, a.job.Interactor, protocolOf(a.job.Interactor).interactorArgs); err != nil {
			return err
		}
		a.interactor.startCold()
	}
	expected, err := a.bytesOf(ctx, c.ExpectedStdout)
	if err != nil {
		return err
	}
	return a.interactor.place(ctx, input, expected)
}

// judgeInteraction gives result its verdict. A program that failed before its interactor ended keeps its own status.
func (a *attempt) judgeInteraction(ctx context.Context, talk *interaction, c jobs.Case, input []byte, result *jobs.CaseResult) (err error) {
	if talk.first && !talk.protocol.accepts(talk.result) {
		result.ExitCode = nil // It was stopped.
	}
	if result.Status == jobs.StatusOK {
		result.Message, err = talk.fault(ctx)
	}
	if err == nil && result.Message == "" && a.job.Checker != nil {
		result.Message, err = a.checkInteraction(ctx, talk, c, input)
	}
	if err == nil {
		result.Verdict = verdictFor(result.Message)
	}
	return err
}

func (a *attempt) checkInteraction(ctx context.Context, talk *interaction, c jobs.Case, input []byte) (string, error) {
	expected, err := a.bytesOf(ctx, c.ExpectedStdout)
	if err != nil {
		return "", err
	}
	actual, err := talk.output(ctx)
	if err != nil {
		return "", err
	}
	return a.check(ctx, input, expected, actual)
}

// fault returns why the interactor rejects a program that ended well, or "" if it accepts it.
func (talk *interaction) fault(ctx context.Context) (string, error) {
	if talk.protocol.accepts(talk.result) {
		return "", nil
	}
	result := talk.result
	result.Stdout = nil // That was meant for the program.
	broken := !talk.protocol.rejects(result) || errorIn(result.Stderr, talk.errors.Load) != nil
	quote := talk.quote(result, talk.readMessage(ctx), broken)
	if broken {
		return "", endWith(jobs.StatusCheckerError, "The interactor failed: %s%s", talk.describeEnd(result), quote)
	}
	return "The interactor rejected the program." + quote, nil
}

// output returns what a testlib interactor has written for the checker.
func (talk *interaction) output(ctx context.Context) ([]byte, error) {
	data, err := talk.box.ReadFile(ctx, actualPath, int64(talk.limits.OutputBytes))
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok && refused.Errno == syscall.ENOENT {
		return nil, nil
	} else if ok {
		return nil, endWith(jobs.StatusCheckerError, "The interactor failed: Its output cannot be read: %s.", refused.Reason)
	}
	return data, err
}
