package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/mcp"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
)

func newMCPCommand(terminal *term.Terminal) *cobra.Command {
	target := remote.NewTarget(terminal, version())
	config := mcp.Config{Version: version()}
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer sandboxes to a model, as an MCP server on stdio",
		Long: `Serve the Model Context Protocol on stdin and stdout, with tools to run code, to run
a repository's tests, and to work in a held sandbox.`,
		Example: "  kiln mcp --root ~/src/project",
		Args:    cobra.NoArgs,
		RunE: runE(func(ctx context.Context, _ []string) error {
			root, err := os.OpenRoot(config.Root)
			if err != nil {
				return exit.BadInput(fmt.Errorf("--root: %w", err))
			}
			_ = root.Close()
			return target.With(ctx, func(ctx context.Context, kiln *client.Client) error {
				config.Client = kiln
				return mcp.Serve(ctx, config, terminal.Stdin, terminal.Stdout)
			})
		}),
	}
	cmd.Flags().StringVar(&config.Root, "root", ".", "the `DIR` beneath which the model may name repositories")
	target.AddFlags(cmd.Flags())
	return cmd
}
