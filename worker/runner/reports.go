package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/judge"
	"example.com/kiln/sandbox"
)

const maxReports = 10_000

func (a *attempt) fetchReports(ctx context.Context, program *stage) ([]sandbox.File, bool, error) {
	return program.box.Get(ctx, sandbox.Selection{Dir: program.dir, Globs: []string{a.job.JUnit}, MaxBytes: judge.MaxReportBytes, MaxFiles: maxReports})
}

// staleReports returns the files that pass for reports before the job has run,
// such as those of an earlier run that came along with the repository.
func (a *attempt) staleReports(ctx context.Context, program *stage) ([]sandbox.File, error) {
	if a.job.JUnit == "" {
		return nil, nil
	}
	if err := program.prepare(ctx); err != nil {
		return nil, blame(err)
	}
	files, _, err := a.fetchReports(ctx, program)
	return files, blame(err)
}

// judgeReports settles the verdict by the reports that the job wrote.
func (a *attempt) judgeReports(ctx context.Context, program *stage, stale []sandbox.File) error {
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
	// Test runners exit with an error when any test fails, which must_pass may not care about.
	ended := outcome.Status == jobs.StatusOK || outcome.Status == jobs.StatusRuntimeError && outcome.ExitCode != nil
	switch {
	case !ended || wrongOutput:
	case fault != "" && outcome.Report == nil && outcome.Message != "":
		outcome.Message += " " + fault
	case fault != "":
		outcome.Message = fault
	case outcome.Status == jobs.StatusOK || a.job.MustPass != nil && !a.judges(jobs.Case{ExpectedStdout: a.job.ExpectedStdout}):
		outcome.Verdict = jobs.VerdictPassed
	}
	return nil
}

// readReports puts the report in the outcome, and says why it is no pass, if it is none.
func (a *attempt) readReports(ctx context.Context, program *stage, stale []sandbox.File) (fault string, err error) {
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
		if !slices.ContainsFunc(stale, func(old sandbox.File) bool {
			return old.Path == file.Path && old.ModTime.Equal(file.ModTime) && bytes.Equal(old.Data, file.Data)
		}) {
			reports = append(reports, file.Data)
		}
	}
	if len(reports) == 0 {
		return fmt.Sprintf("The job wrote no report that matches %.100q.", a.job.JUnit), nil
	}
	report, err := judge.ParseJUnit(reports)
	if err != nil {
		return fmt.Sprintf("A report cannot be read: %s.", err), nil
	}
	why, ok := judge.Tests(report, a.job.MustPass)
	if a.secrets.appearIn(reports...) {
		// Long messages are cut, which could leave a part of a secret that masking would miss.
		for i := range reports {
			reports[i] = a.secrets.mask(reports[i])
		}
		why = ""
		report, _ = judge.ParseJUnit(reports) // Masking may have broken it, and then there is none.
	}
	if a.run.Outcome.Report = report; !ok {
		return cmp.Or(why, "A test failed."), nil
	}
	return "", nil
}
