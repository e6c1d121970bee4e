package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

type resultsCommand struct {
	verb
	noWait    bool
	order     string
	artifacts string
}

func newResultsCommand(term *terminal) *cobra.Command {
	c := &resultsCommand{verb: verb{term: term}}
	cmd := c.command(&cobra.Command{
		Use:     "results ID",
		Short:   "Wait for the results of a batch or a job, and print them",
		Example: "  kiln results $batch\n  kiln results --json --order finished $batch > results.jsonl",
		Args:    cobra.ExactArgs(1),
	}, c.run)
	cmd.Flags().BoolVar(&c.noWait, "no-wait", false, "print every job as it stands now, in input order")
	cmd.Flags().Var(oneOf(&c.order, "input", "input", "finished"), "order", "input or finished")
	cmd.Flags().StringVar(&c.artifacts, "artifacts", "", "save collected files as `DIR`/JOB_ID/PATH")
	return cmd
}

func (c *resultsCommand) run(ctx context.Context, kiln *client.Client, args []string) error {
	found, err := lookUp(ctx, kiln, args[0])
	if err != nil {
		return err
	}
	sink, err := newResultSink(c.term, c.artifacts)
	if err != nil {
		return err
	}
	defer sink.close()
	list := c.term.newListing(c.json, "JOB", "NAME", "OUTCOME", "WALL", "MESSAGE")
	for line, err := range c.results(ctx, kiln, found) {
		result, wall := line.Result, ""
		if result.State == jobs.StateDone {
			wall = fmt.Sprintf("%d ms", result.Usage.WallMS)
		}
		if err == nil {
			err = sink.save(ctx, kiln, result)
		}
		if err == nil {
			err = list.add(result, result.ID, shorten(result.Name, 32), outcome(&result), wall, shorten(result.Message, 100))
		}
		if err != nil {
			return err
		}
	}
	return list.finish()
}

func (c *resultsCommand) results(ctx context.Context, kiln *client.Client, found subject) iter.Seq2[client.BatchResult, error] {
	switch {
	case found.job != nil:
		return func(yield func(client.BatchResult, error) bool) {
			var err error
			if !c.noWait {
				err = found.wait(ctx, kiln)
			}
			yield(client.BatchResult{Result: *found.job}, err)
		}
	case c.noWait:
		return kiln.ResultsSoFar(ctx, found.batch.ID)
	case c.order == "finished":
		return kiln.ResultsAsFinished(ctx, found.batch.ID, "")
	}
	return kiln.Results(ctx, found.batch.ID)
}
