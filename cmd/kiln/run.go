package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
)

type runCommand struct {
	term      *term.Terminal
	target    *remote.Target
	name      string
	artifacts string
	check     bool
	table     bool
}

func newRunCommand(terminal *term.Terminal) *cobra.Command {
	c := &runCommand{term: terminal, target: remote.NewTarget(terminal, version())}
	cmd := &cobra.Command{
		Use:   "run FILE.jsonl",
		Short: "Run a file of jobs and print their results",
		Long: `Run a file of jobs as one batch. Results go to stdout as JSON Lines, in input
order; progress and a summary go to stderr. "-" is stdin. Without KILN_URL, kiln
starts a private stack for the run. Ctrl-C cancels the batch.

Exit 0: every job has an outcome of its own, right or wrong. 1: kiln failed, or
with --check a job did. 2: bad input, and nothing was submitted.`,
		Example: `  kiln run examples/demo.jsonl > results.jsonl
  kiln run --table examples/demo.jsonl
  echo '{"language": "python", "code": "print(6 * 7)"}' | kiln run -
  kiln run --check --artifacts out jobs.jsonl`,
		Args: cobra.ExactArgs(1),
		RunE: runE(c.run),
	}
	cmd.Flags().StringVar(&c.name, "name", "", "a label for the batch")
	cmd.Flags().StringVar(&c.artifacts, "artifacts", "", "save collected files as `DIR`/JOB_ID/PATH")
	cmd.Flags().BoolVar(&c.check, "check", false, "exit with 1 if any job is not ok or fails")
	cmd.Flags().BoolVar(&c.table, "table", false, "print a table for people, in place of JSON Lines")
	c.target.AddFlags(cmd.Flags())
	return cmd
}

func (c *runCommand) run(ctx context.Context, args []string) error {
	rules, err := c.target.Rules()
	if err != nil {
		return err
	}
	file, err := c.term.ReadJobs(ctx, args[0], c.name, rules)
	if err != nil {
		return err
	}
	defer file.Close()
	artifacts, err := remote.OpenArtifacts(c.artifacts)
	if err != nil {
		return err
	}
	defer artifacts.Close()
	return c.target.With(ctx, func(ctx context.Context, kiln *client.Client) error {
		summary, err := c.target.RunBatch(ctx, kiln, file, artifacts, c.table)
		if err != nil {
			return err
		}
		return summary.Err(c.check)
	})
}
