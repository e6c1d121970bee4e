package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/cmd/kiln/internal/node"
	"example.com/kiln/cmd/kiln/internal/term"
)

func newServeCommand(terminal *term.Terminal) *cobra.Command {
	n := &node.API{Version: version()}
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Run the HTTP API alone",
		Long:    "Run the HTTP API over KILN_DATABASE_URL and KILN_REDIS_URL. It needs no privileges.\nAny number may run at once.",
		Example: "  kiln serve --listen :8443 --tls-cert cert.pem --tls-key key.pem",
		Args:    cobra.NoArgs,
		RunE:    runE(func(ctx context.Context, _ []string) error { return n.Run(ctx, terminal) }),
	}
	n.AddFlags(cmd.Flags())
	return cmd
}
