package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/client/repo"
	"example.com/kiln/jobs"
)

type testCommand struct {
	term      *terminal
	session   session
	tests     repo.Tests
	patches   repeated
	reports   repeated
	artifacts string
	json      bool

	env, secrets, setupSecrets []string
}

func newTestCommand(term *terminal) *cobra.Command {
	c := &testCommand{term: term}
	cmd := &cobra.Command{
		Use:   "test [flags] DIR -- COMMAND...",
		Short: "Run a repository's tests in a sandbox",
		Long: `Send the files of DIR that git does not ignore, and run COMMAND among them in a
sandbox. After the first run, only what has changed is sent. DIR is never changed.

Exit 0: the tests passed. 1: they did not, or kiln failed. 2: bad input.`,
		Example: `  kiln test . --junit report.xml -- pytest --junitxml=report.xml
  kiln test . --setup 'pip install --user -r requirements.txt' --setup-input requirements.txt \
    --setup-allow packages.example.com --patch fix.diff --junit report.xml -- pytest --junitxml=report.xml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("give a directory, then --, then the command that runs its tests")
			}
			return nil
		},
		RunE: runner(c.run).cobra,
	}
	flags, tests := cmd.Flags(), &c.tests
	flags.Var(&c.patches, "patch", "apply the unified diff in `FILE` to what is sent; - is stdin; may be repeated")
	flags.Var(&c.reports, "junit", "judge by the JUnit XML reports that match `GLOB`; may be repeated")
	flags.StringArrayVar(&tests.MustPass, "must-pass", nil, "judge by the test `ID` alone; may be repeated")
	flags.StringArrayVar(&tests.Setup, "setup", nil, "run this shell `COMMAND` first; may be repeated")
	flags.StringArrayVar(&tests.SetupInputs, "setup-input", nil, "show set-up only the files or directories that match `GLOB`, and cache what it writes; may be repeated")
	flags.StringSliceVar(&tests.SetupAllow, "setup-allow", nil, "the `HOSTS` that set-up may reach")
	flags.StringSliceVar(&c.setupSecrets, "setup-secret", nil, "pass these `VARIABLES` of yours to set-up as secrets")
	flags.StringSliceVar(&tests.Allow, "allow", nil, "the `HOSTS` that the tests may reach")
	flags.StringSliceVar(&c.secrets, "secret", nil, "pass these `VARIABLES` of yours to the tests as secrets")
	flags.StringArrayVarP(&c.env, "env", "e", nil, "set `NAME=value` for set-up and the tests; may be repeated")
	flags.StringVar(&tests.Job.Language, "language", "", "use this language's image (default python's)")
	flags.StringVar(&tests.Job.Image, "image", "", "a registered image, in place of the language's")
	flags.StringArrayVar(&tests.Job.Collect, "collect", nil, "keep the files that match `GLOB` as artifacts; may be repeated")
	flags.StringVar(&c.artifacts, "artifacts", "", "save collected files as `DIR`/JOB_ID/PATH")
	flags.BoolVar(&c.json, "json", false, "print the result as JSON, in place of the output and a summary")
	tests.Job.Limits.WallSeconds = repo.DefaultWallSeconds
	addLimitFlags(flags, &tests.Job.Limits, "", "the job's limits.%s")
	c.session.addFlags(flags)
	return cmd
}

func (c *testCommand) run(ctx context.Context, args []string) error {
	job, err := c.job(args[1:])
	if err != nil {
		return badInput(err)
	}
	tree, err := c.readTree(ctx, args[0], &job)
	if err != nil {
		return badInput(err)
	}
	sink, err := newResultSink(c.term, c.artifacts)
	if err != nil {
		return err
	}
	defer sink.close()

	return c.session.with(ctx, c.term, func(ctx context.Context, kiln *client.Client) error {
		sent, err := tree.Attach(ctx, kiln, &job)
		if err != nil {
			return err
		}
		c.term.notef("Sent %s.", plural(sent, "byte"))
		result, err := c.term.runJob(ctx, kiln, job, !c.json)
		if err != nil {
			return err
		}
		c.warnOfUncollected(&result)
		if c.json {
			err = sink.put(ctx, kiln, result)
		} else {
			c.summarize(&result)
			err = sink.save(ctx, kiln, result)
		}
		if err == nil && !repo.Passed(&result) {
			return &exitError{code: exitFailure}
		}
		return err
	})
}

func (c *testCommand) job(command []string) (job jobs.Job, err error) {
	tests := c.tests
	tests.Job.Command, tests.JUnit = command, anyOf(c.reports)
	if tests.Job.Env, err = parseSettings(c.env); err != nil {
		return job, err
	}
	if tests.Job.Secrets, err = ownVariables(c.secrets); err != nil {
		return job, err
	}
	if tests.SetupSecrets, err = ownVariables(c.setupSecrets); err != nil {
		return job, err
	}
	return tests.Resolve()
}

// ownVariables reads secrets from the environment, since a command line is there for all to see.
func ownVariables(names []string) (map[string]string, error) {
	var values map[string]string
	for _, name := range names {
		value, set := os.LookupEnv(name)
		if !set {
			name, _, _ = strings.Cut(name, "=")
			return nil, fmt.Errorf("a secret is named by a variable that holds it, and %s is not set", name)
		}
		if values == nil {
			values = map[string]string{}
		}
		values[name] = value
	}
	return values, nil
}

func (c *testCommand) summarize(result *jobs.Result) {
	if result.Status == jobs.StatusSetupError {
		for line := range strings.Lines(result.SetupOutput) {
			c.term.notef("%s", printable(strings.TrimRight(line, "\r\n")))
		}
	}
	summary := paint(c.term.stderr, green, "Passed")
	if !repo.Passed(result) {
		summary = paint(c.term.stderr, red, "Failed") + ": " + printable(strings.TrimSuffix(result.Message, "."))
	}
	if report := result.Report; report != nil {
		for _, test := range report.Tests {
			if test.Outcome == "failed" {
				first, _, _ := strings.Cut(test.Message, "\n")
				c.term.notef("%s %s: %s", paint(c.term.stderr, red, "FAILED"), printable(test.ID), printable(shorten(first, 200)))
			}
		}
		summary += fmt.Sprintf(" (%d passed, %d failed, %d skipped)", report.Passed, report.Failed, report.Skipped)
	}
	c.term.notef("%s.", summary)
}
