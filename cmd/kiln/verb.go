package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
)

// verb is what the asynchronous commands share.
type verb struct {
	term   *terminal
	remote remote
	json   bool
}

// command completes cmd so that it calls run with a client of the server.
func (v *verb) command(cmd *cobra.Command, run func(ctx context.Context, kiln *client.Client, args []string) error) *cobra.Command {
	cmd.Flags().BoolVar(&v.json, "json", false, "print JSON, one object on each line")
	v.remote.addFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return v.remote.with(cmd.Context(), v.term, func(ctx context.Context, kiln *client.Client) error {
			return run(ctx, kiln, args)
		})
	}
	return cmd
}
