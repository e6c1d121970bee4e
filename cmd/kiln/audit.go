package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"example.com/kiln/client"
)

type auditCommand struct{ verb }

func newAuditCommand(term *terminal) *cobra.Command {
	c := &auditCommand{verb: verb{term: term}}
	return c.command(&cobra.Command{
		Use:     "audit ID",
		Short:   "Print the audit trail of a job, or of each job of a batch",
		Example: "  kiln audit $job\n  kiln audit --json $batch > audit.jsonl",
		Args:    cobra.ExactArgs(1),
	}, c.run)
}

func (c *auditCommand) run(ctx context.Context, kiln *client.Client, args []string) error {
	found, err := lookUp(ctx, kiln, args[0])
	if err != nil {
		return err
	}
	list := c.term.newListing(c.json, "TIME", "JOB", "ATTEMPT", "EVENT", "ACTOR", "DETAIL")
	if found.job != nil {
		if err := addTrail(ctx, kiln, found.job.ID, list); err != nil {
			return err
		}
		return list.finish()
	}
	for line, err := range kiln.ResultsSoFar(ctx, found.batch.ID) {
		if err == nil {
			err = addTrail(ctx, kiln, line.Result.ID, list)
		}
		if err != nil {
			return err
		}
	}
	return list.finish()
}

func addTrail(ctx context.Context, kiln *client.Client, id string, list *listing) error {
	events, err := kiln.Audit(ctx, id)
	if err != nil {
		return err
	}
	for _, event := range events {
		when := event.Time.Local().Format("2006-01-02 15:04:05.000")
		if err := list.add(event, when, id, strconv.Itoa(event.Attempt), string(event.Kind), event.Actor, pairs(event.Detail)); err != nil {
			return err
		}
	}
	return nil
}

// pairs spells an object as name=value words.
func pairs(object map[string]any) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(object)) {
		value, _ := json.Marshal(object[name], json.Deterministic(true))
		words = append(words, fmt.Sprintf("%s=%s", name, shorten(string(value), 80)))
	}
	return strings.Join(words, " ")
}
