package main

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
)

type registryCommand struct {
	clientCommand
	username string
}

func newRegistryCommand(terminal *term.Terminal) *cobra.Command {
	c := &registryCommand{clientCommand: clientCommand{term: terminal}}
	login := c.command(&cobra.Command{
		Use: "login HOST", Short: "Store a login, whose password or token comes on stdin", Args: cobra.ExactArgs(1),
		Example: "  kiln registry login registry.example.com --username ci <token.txt",
	}, c.login)
	login.Flags().StringVarP(&c.username, "username", "u", "", "the user's `NAME` at the registry")
	logout := c.command(&cobra.Command{
		Use: "logout HOST", Short: "Delete a login", Args: cobra.ExactArgs(1), Example: "  kiln registry logout registry.example.com",
	}, func(ctx context.Context, kiln *client.Client, args []string) error {
		return c.print(kiln.LogOut(ctx, args[0]))
	})
	list := c.command(&cobra.Command{Use: "list", Short: "List the logins", Args: cobra.NoArgs, Example: "  kiln registry list --json"}, c.list)

	cmd := &cobra.Command{
		Use: "registry", Short: "Manage the logins with which the tenant's images are pulled", Args: cobra.NoArgs, RunE: showHelp,
		Example: "  kiln registry login registry.example.com --username ci <token.txt\n  kiln registry list",
	}
	cmd.AddCommand(login, logout, list)
	return cmd
}

func (c *registryCommand) login(ctx context.Context, kiln *client.Client, args []string) error {
	if c.username == "" {
		return exit.BadInput(errors.New("--username is missing"))
	}
	// The server refuses a password long before this size.
	password, err := io.ReadAll(io.LimitReader(transform.NewReader(c.term.Stdin, unicode.BOMOverride(transform.Nop)), 64<<10))
	if err != nil {
		return err
	}
	return c.print(kiln.LogIn(ctx, args[0], c.username, strings.TrimRight(string(password), "\r\n")))
}

func (c *registryCommand) print(login jobs.RegistryLogin, err error) error {
	if err != nil {
		return err
	}
	return term.NewListing(c.term, c.json, term.LoginColumns).Print(login)
}

func (c *registryCommand) list(ctx context.Context, kiln *client.Client, _ []string) error {
	logins, err := kiln.Logins(ctx)
	if err != nil {
		return err
	}
	return term.NewListing(c.term, c.json, term.LoginColumns).Print(logins...)
}
