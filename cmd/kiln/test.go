package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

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
	json, git bool
	// dirs is how many arguments come before "--".
	dirs int

	env, setupEnv, secrets, setupSecrets []string
}

var errTestUsage = errors.New("give a directory, then --, then the command that runs its tests")

func newTestCommand(terminal *term.Terminal) *cobra.Command {
	c := &testCommand{target: remote.NewTarget(terminal, version())}
	cmd := &cobra.Command{
		Use:   "test [flags] [DIR] -- COMMAND...",
		Short: "Run a repository's tests in a sandbox",
		Long: `Send the files of DIR that git does not ignore, and run COMMAND among them in a
sandbox. After the first run, only what has changed is sent. DIR is never changed.
With --workdir or --snapshot, DIR may be left out: the tests then run on the files
that the image or the snapshot has.

Exit 0: the tests passed. 1: they did not, or kiln failed. 2: bad input.`,
		Example: `  kiln test . --junit report.xml -- pytest --junitxml=report.xml
  kiln test . --setup 'pip install --user -r requirements.txt' --setup-input requirements.txt \
    --setup-allow packages.example.com --patch fix.diff --junit report.xml -- pytest --junitxml=report.xml
  kiln test --image app --workdir /testbed --writable /testbed --patch fix.diff -- pytest`,
		Args: func(cmd *cobra.Command, args []string) error {
			c.dirs = cmd.ArgsLenAtDash()
			if c.dirs < 0 || c.dirs > 1 || len(args) == c.dirs {
				return errTestUsage
			}
			return nil
		},
		RunE: runE(c.run),
	}
	flags, tests := cmd.Flags(), &c.tests
	flags.Var(&c.patches, "patch", "apply the unified diff in `FILE` to what is sent, or without DIR in the sandbox; - is stdin; may be repeated")
	flags.Var(&c.reports, "junit", "judge by the JUnit XML reports that match `GLOB`; may be repeated")
	flags.StringArrayVar(&tests.MustPass, "must-pass", nil, "judge by the test `ID` alone; may be repeated")
	flags.StringArrayVar(&tests.Setup, "setup", nil, "run this shell `COMMAND` first; may be repeated")
	flags.StringArrayVar(&tests.SetupInputs, "setup-input", nil, "show set-up only the files or directories that match `GLOB`, and cache what it writes; may be repeated")
	flags.StringSliceVar(&tests.SetupAllow, "setup-allow", nil, "the `HOSTS` that set-up may reach")
	flags.StringSliceVar(&c.setupSecrets, "setup-secret", nil, "pass these `VARIABLES` of yours to set-up as secrets")
	flags.StringSliceVar(&tests.Allow, "allow", nil, "the `HOSTS` that the tests may reach")
	flags.StringSliceVar(&c.secrets, "secret", nil, "pass these `VARIABLES` of yours to the tests as secrets")
	flags.StringArrayVarP(&c.env, "env", "e", nil, "set `NAME=value` for set-up and the tests; may be repeated")
	flags.StringArrayVar(&c.setupEnv, "setup-env", nil, "give set-up `NAME=value`, or with '' nothing, in place of --env, whose changes then keep it cached; may be repeated")
	flags.StringVar(&tests.Job.Language, "language", "", "use this language's image (default python's)")
	flags.StringVar(&tests.Job.Image, "image", "", "a registered image, in place of the language's")
	flags.StringVar(&tests.Job.Snapshot, "snapshot", "", "start from the snapshot with this `ID`")
	flags.StringVar(&tests.Job.Workdir, "workdir", "", "run in this `PATH` of the sandbox (default /work)")
	flags.StringArrayVar(&tests.Job.Writable, "writable", nil, "let the tests change this `PATH` of the image, or with / all of it; may be repeated")
	flags.StringVar(&tests.Job.User, "user", "", "run as root, or as this `USER` of the image")
	flags.BoolVar(&c.git, "git", false, "send a .git with the history of HEAD, and no remotes, settings or hooks")
	flags.StringArrayVar(&tests.Job.Collect, "collect", nil, "keep the files that match `GLOB` as artifacts; may be repeated")
	flags.StringVar(&c.artifacts, "artifacts", "", "save collected files as `DIR`/JOB_ID/PATH")
	flags.BoolVar(&c.json, "json", false, "print the result as JSON, in place of the output and a summary")
	tests.Job.Limits.WallSeconds = repo.DefaultWallSeconds
	cliflag.AddLimits(flags, &tests.Job.Limits, "", "the job's limits.%s")
	c.target.AddFlags(flags)
	return cmd
}

func (c *testCommand) run(ctx context.Context, args []string) error {
	job, err := c.job(args[c.dirs:])
	if err != nil {
		return exit.BadInput(err)
	}
	run := remote.TestRun{Git: c.git, Patches: c.patches, Job: job, ArtifactDir: c.artifacts, JSON: c.json}
	switch {
	case c.dirs == 1:
		run.Dir = cmp.Or(args[0], ".")
	case job.Workdir == "" && job.Snapshot == "":
		return exit.BadInput(errTestUsage)
	case c.git:
		return exit.BadInput(errors.New("--git sends the history of a directory; name one before --"))
	}
	return c.target.RunTests(ctx, run)
}

func (c *testCommand) job(command []string) (job jobs.Job, err error) {
	tests := c.tests
	tests.Job.Command = command
	tests.JUnit, err = joinReports(c.reports)
	if err != nil {
		return job, err
	}
	if c.setupEnv != nil {
		tests.SetupEnv, err = cliflag.ParseEnv(slices.DeleteFunc(c.setupEnv, func(setting string) bool { return setting == "" }))
		if err != nil {
			return job, fmt.Errorf("--setup-env: %w", err)
		}
	}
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

// joinReports makes one glob of those of --junit. A job's glob is searched from a single directory, so absolute ones must share one.
func joinReports(globs []string) (string, error) {
	if len(globs) < 2 || !slices.ContainsFunc(globs, path.IsAbs) {
		return cliflag.JoinGlobs(globs), nil
	}
	top, _, _ := strings.Cut(strings.TrimPrefix(path.Clean(globs[0]), "/"), "/")
	dir, within := "/"+top+"/", make([]string, len(globs))
	for i, glob := range globs {
		rest, ok := strings.CutPrefix(path.Clean(glob), dir)
		if !ok {
			return "", errors.New("several --junit must all be relative, or all begin with the same directory, such as /logs")
		}
		within[i] = rest
	}
	return dir + cliflag.JoinGlobs(within), nil
}
