package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
)

type resultsCommand struct {
	clientCommand
	noWait    bool
	order     string
	artifacts string
}

func newResultsCommand(terminal *term.Terminal) *cobra.Command {
	c := &resultsCommand{clientCommand: clientCommand{term: terminal}}
	cmd := c.command(&cobra.Command{
		Use:     "results ID",
		Short:   "Wait for the results of a batch or a job, and print them",
		Example: "  kiln results $batch\n  kiln results --json --order finished $batch > results.jsonl",
		Args:    cobra.ExactArgs(1),
	}, c.run)
	cmd.Flags().BoolVar(&c.noWait, "no-wait", false, "print every job as it stands now, in input order")
	cmd.Flags().Var(cliflag.OneOf(&c.order, "input", "input", "finished"), "order", "input or finished")
	cmd.Flags().StringVar(&c.artifacts, "artifacts", "", "save collected files as `DIR`/JOB_ID/PATH")
	return cmd
}

func (c *resultsCommand) run(ctx context.Context, kiln *client.Client, args []string) error {
	found, err := remote.LookUp(ctx, kiln, args[0])
	if err != nil {
		return err
	}
	artifacts, err := remote.OpenArtifacts(c.artifacts)
	if err != nil {
		return err
	}
	defer artifacts.Close()
	list := term.NewListing(c.term, c.json, term.ResultColumns)
	for line, err := range found.Results(ctx, kiln, !c.noWait, c.order == "finished") {
		if err != nil {
			return err
		}
		if err := artifacts.Save(ctx, kiln, line.Result); err != nil {
			return err
		}
		if err := list.Add(line.Result); err != nil {
			return err
		}
	}
	return list.Finish()
}
