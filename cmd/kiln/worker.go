package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/kiln/store"
)

type workerCommand struct {
	term   *terminal
	node   nodeSettings
	worker workerSettings
}

func newWorkerCommand(term *terminal) *cobra.Command {
	c := &workerCommand{term: term}
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker alone",
		Long: `Take jobs from KILN_REDIS_URL, run them, and store their results in
KILN_DATABASE_URL. It needs root, and no open port. SIGTERM drains it.`,
		Example: "  kiln worker --slots 16\n  kiln worker --backend auto",
		Args:    cobra.NoArgs,
		RunE:    runner(c.run).cobra,
	}
	c.worker.addServiceFlags(cmd.Flags())
	c.node.addFlags(cmd.Flags())
	return cmd
}

func (c *workerCommand) run(ctx context.Context, _ []string) (err error) {
	service, err := c.node.service(c.term)
	if err != nil {
		return err
	}
	if service.workshop, err = c.worker.open(ctx, c.term, service.rules.Languages, &c.node.logging); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.workshop.close()) }()
	return service.run(ctx, func(context.Context, *store.Store) error {
		service.log.Info("ready", "backend", service.workshop.isolation(), "slots", c.worker.slots)
		return nil
	})
}
