package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/mcp"
)

func newMCPCommand(term *terminal) *cobra.Command {
	var session session
	config := mcp.Config{Version: version()}
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer sandboxes to a model, as an MCP server on stdio",
		Long: `Serve the Model Context Protocol on stdin and stdout, with tools to run code, to run
a repository's tests, and to work in a held sandbox.`,
		Example: "  kiln mcp --root ~/src/project",
		Args:    cobra.NoArgs,
		RunE: runner(func(ctx context.Context, _ []string) error {
			root, err := os.OpenRoot(config.Root)
			if err != nil {
				return badInput(fmt.Errorf("--root: %w", err))
			}
			_ = root.Close()
			return session.with(ctx, term, func(ctx context.Context, kiln *client.Client) error {
				config.Client = kiln
				return mcp.Serve(ctx, config, term.stdin, term.stdout)
			})
		}).cobra,
	}
	cmd.Flags().StringVar(&config.Root, "root", ".", "the `DIR` beneath which the model may name repositories")
	session.addFlags(cmd.Flags())
	return cmd
}
