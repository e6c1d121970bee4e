package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/kiln/client/repo"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
)

type testCommand struct {
	target    *remote.Target
	tests     repo.Tests
	patches   cliflag.Repeated
	reports   cliflag.Repeated
	artifacts string
	json      bool

	env, secrets, setupSecrets []string
}

func newTestCommand(terminal *term.Terminal) *cobra.Command {
	c := &testCommand{target: remote.NewTarget(terminal, version())}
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
		RunE: runE(c.run),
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
	cliflag.AddLimits(flags, &tests.Job.Limits, "", "the job's limits.%s")
	c.target.AddFlags(flags)
	return cmd
}

func (c *testCommand) run(ctx context.Context, args []string) error {
	job, err := c.job(args[1:])
	if err != nil {
		return exit.BadInput(err)
	}
	return c.target.RunTests(ctx, remote.TestRun{Dir: args[0], Patches: c.patches, Job: job, ArtifactDir: c.artifacts, JSON: c.json})
}

func (c *testCommand) job(command []string) (job jobs.Job, err error) {
	tests := c.tests
	tests.Job.Command, tests.JUnit = command, cliflag.JoinGlobs(c.reports)
	tests.Job.Env, err = cliflag.ParseEnv(c.env)
	if err != nil {
		return job, err
	}
	tests.Job.Secrets, err = cliflag.ReadSecrets(c.secrets)
	if err != nil {
		return job, err
	}
	tests.SetupSecrets, err = cliflag.ReadSecrets(c.setupSecrets)
	if err != nil {
		return job, err
	}
	return tests.Resolve()
}
