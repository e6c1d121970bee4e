package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/cmd/kiln/internal/node"
	"example.com/kiln/cmd/kiln/internal/term"
)

func newWorkerCommand(terminal *term.Terminal) *cobra.Command {
	n := &node.Worker{}
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker alone",
		Long: `Take jobs from KILN_REDIS_URL, run them, and store their results in
KILN_DATABASE_URL. It needs root, and no open port. SIGTERM drains it.`,
		Example: "  kiln worker --slots 16\n  kiln worker --backend auto",
		Args:    cobra.NoArgs,
		RunE:    runE(func(ctx context.Context, _ []string) error { return n.Run(ctx, terminal) }),
	}
	n.AddFlags(cmd.Flags())
	return cmd
}
