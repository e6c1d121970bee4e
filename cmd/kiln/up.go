package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/cmd/kiln/internal/node"
	"example.com/kiln/cmd/kiln/internal/term"
)

func newUpCommand(terminal *term.Terminal) *cobra.Command {
	n := &node.Up{Version: version()}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run the API and a worker over a private Postgres and Redis",
		Long: `Run the API and a worker, over a private Postgres and Redis in the data directory.
Once ready, kiln writes the file env there, with the variables that clients and
further workers need. The token and all data survive a restart. With --slots 0
there is no worker, and no need for root.`,
		Example: `  kiln up --data-dir data &
  set -a; . data/env; set +a
  kiln run jobs.jsonl`,
		Args: cobra.NoArgs,
		RunE: runE(func(ctx context.Context, _ []string) error { return n.Run(ctx, terminal) }),
	}
	n.AddFlags(cmd.Flags())
	return cmd
}
