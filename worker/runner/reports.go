package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/worker/judge"
)

const maxReports = 10_000

func (a *attempt) fetchReports(ctx context.Context, program *stage) (files []sandbox.File, truncated bool, err error) {
	return program.fetch(ctx, []string{a.job.JUnit}, judge.MaxReportBytes, maxReports)
}

// fileVersion tells whether a file has been written since it was last seen.
type fileVersion struct {
	path     string
	modified int64
	sum      [sha256.Size]byte
}

// staleReports returns the files that match the job's junit glob before it has run,
// such as the reports of an earlier run that were uploaded with the repository.
func (a *attempt) staleReports(ctx context.Context, program *stage) (map[fileVersion]bool, error) {
	if a.job.JUnit == "" {
		return nil, nil
	}
	if err := program.prepare(ctx); err != nil {
		return nil, asJobFault(err)
	}
	files, _, err := a.fetchReports(ctx, program)
	stale := map[fileVersion]bool{}
	for _, file := range files {
		stale[versionOf(file)] = true
	}
	return stale, asJobFault(err)
}

func versionOf(file sandbox.File) fileVersion {
	return fileVersion{file.Path, file.ModTime.UnixNano(), sha256.Sum256(file.Data)}
}

// judgeReports sets the verdict from the reports that the job wrote.
func (a *attempt) judgeReports(ctx context.Context, program *stage, stale map[fileVersion]bool) error {
	outcome := &a.run.Outcome
	wrongOutput := outcome.Status == jobs.StatusOK && outcome.Verdict == jobs.VerdictFailed
	outcome.Verdict = jobs.VerdictFailed
	if !program.box.Alive() {
		return nil
	}
	fault, err := a.readReports(ctx, program, stale)
	if err != nil {
		return err
	}
	if outcome.Status == jobs.StatusTimeout {
		a.explainHang(ctx, program)
	}
	// Test runners exit with an error when any test fails, which must_pass may not care about.
	exitedItself := outcome.Status == jobs.StatusOK || outcome.Status == jobs.StatusRuntimeError && outcome.ExitCode != nil
	switch {
	case !exitedItself || wrongOutput:
	case fault != "" && outcome.Report == nil && outcome.Message != "":
		outcome.Message += " " + fault
	case fault != "":
		outcome.Message = fault
	case outcome.Status == jobs.StatusOK || a.job.MustPass != nil && !a.judges(jobs.Case{ExpectedStdout: a.job.ExpectedStdout}):
		outcome.Verdict = jobs.VerdictPassed
	}
	return nil
}

// readReports puts the report in the outcome, and says why it does not pass. fault is empty if it passes.
func (a *attempt) readReports(ctx context.Context, program *stage, stale map[fileVersion]bool) (fault string, err error) {
	files, truncated, err := a.fetchReports(ctx, program)
	switch {
	case errors.Is(err, sandbox.ErrOutOfMemory):
		return "The job's files left no memory to read its reports.", nil
	case err != nil:
		return "", err
	case truncated:
		return fmt.Sprintf("The reports could not all be read; they may have %d MB in %d files.", judge.MaxReportBytes>>20, maxReports), nil
	}
	var reports [][]byte
	for _, file := range files {
		if !stale[versionOf(file)] {
			reports = append(reports, file.Data)
		}
	}
	if len(reports) == 0 {
		return fmt.Sprintf("The job wrote no report that matches %.100q.", a.secrets.maskText(a.job.JUnit)), nil
	}
	rule := judge.JUnit{MustPass: a.job.MustPass}
	if set := a.secrets.set; set != nil {
		rule.NewMasker = func(emit func([]byte)) judge.Masker { return set.Stream(emit) }
	}
	a.run.Outcome.Report, fault, err = rule.Judge(reports)
	if err != nil {
		return fmt.Sprintf("A report cannot be read: %s.", err), nil
	}
	return fault, nil
}
