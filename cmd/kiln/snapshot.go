package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
)

type snapshotCommand struct {
	clientCommand
	name      string
	keep      time.Duration
	filesOnly bool
	limit     int
}

func newSnapshotCommand(terminal *term.Terminal) *cobra.Command {
	c := &snapshotCommand{clientCommand: clientCommand{term: terminal}}
	create := c.command(&cobra.Command{
		Use: "create SANDBOX", Short: "Take a snapshot of a held sandbox and print its id", Args: cobra.ExactArgs(1),
		Example: "  snapshot=$(kiln snapshot create $sandbox --name installed --keep 24h)",
	}, c.create)
	create.Flags().StringVar(&c.name, "name", "", "a label for the snapshot")
	create.Flags().DurationVar(&c.keep, "keep", 0, "how long until it expires (default 168h)")
	create.Flags().BoolVar(&c.filesOnly, "files-only", false, "leave out the sandbox's processes")
	list := c.command(&cobra.Command{
		Use: "list [SANDBOX]", Short: "List snapshots, newest first: all, or those of one held sandbox", Args: cobra.MaximumNArgs(1),
		Example: "  kiln snapshot list --json",
	}, c.list)
	list.Flags().IntVar(&c.limit, "limit", 20, "how many to list; 0 lists all")
	remove := c.command(&cobra.Command{
		Use: "rm SNAPSHOT...", Short: "Delete snapshots", Args: cobra.MinimumNArgs(1), Example: "  kiln snapshot rm $snapshot",
	}, c.remove)

	cmd := &cobra.Command{
		Use: "snapshot", Short: "Save held sandboxes for jobs to start from", Args: cobra.NoArgs, RunE: showHelp,
		Example: "  snapshot=$(kiln snapshot create $sandbox)\n  kiln snapshot list\n  kiln snapshot rm $snapshot",
	}
	cmd.AddCommand(create, list, remove)
	return cmd
}

func (c *snapshotCommand) create(ctx context.Context, kiln *client.Client, args []string) error {
	snapshot, err := kiln.TakeSnapshot(ctx, args[0], jobs.SnapshotRequest{Name: c.name, KeepSeconds: jobs.Amount(c.keep.Seconds()), Processes: new(!c.filesOnly)})
	switch {
	case err != nil:
		return err
	case c.json:
		return c.term.PrintJSON(snapshot)
	case !snapshot.Processes && !c.filesOnly:
		c.term.Notef("The snapshot has only the files, because its backend cannot keep processes.")
	}
	return c.term.PrintLine(snapshot.ID)
}

func (c *snapshotCommand) list(ctx context.Context, kiln *client.Client, args []string) error {
	var sandbox string
	if len(args) > 0 {
		sandbox = args[0]
	}
	return term.NewListing(c.term, c.json, term.SnapshotColumns).PrintUpTo(c.limit, kiln.Snapshots(ctx, sandbox))
}

func (c *snapshotCommand) remove(ctx context.Context, kiln *client.Client, ids []string) error {
	return term.NewListing(c.term, c.json, term.SnapshotColumns).PrintUpTo(0, func(yield func(jobs.Snapshot, error) bool) {
		for _, id := range ids {
			more := yield(kiln.DeleteSnapshot(ctx, id))
			if !more {
				return
			}
		}
	})
}
