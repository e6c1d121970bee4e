package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/cmd/kiln/internal/admin"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/store"
)

type migrateCommand struct {
	term      *term.Terminal
	database  admin.Database
	migration admin.Migration
}

func newMigrateCommand(terminal *term.Terminal) *cobra.Command {
	c := &migrateCommand{term: terminal}
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Bring the database's schema up to date",
		Long: `Bring the database's schema up to date. Run it as the role that owns the schema.
It can be repeated, and several nodes may run it at once.`,
		Example: "  kiln migrate\n  kiln migrate --role kiln --audit-retention 2160h",
		Args:    cobra.NoArgs,
		RunE:    runE(c.run),
	}
	c.database.AddFlags(cmd.Flags())
	cmd.Flags().StringVar(&c.migration.Role, "role", "", "grant this Postgres role all that kiln needs, and no way to change the audit log")
	c.migration.AddFlags(cmd.Flags())
	return cmd
}

func (c *migrateCommand) run(ctx context.Context, _ []string) error {
	if err := c.migration.Check(); err != nil {
		return err
	}
	if err := c.database.Check(); err != nil {
		return err
	}
	if err := store.Migrate(ctx, c.database.URL, c.migration.MigrateOptions); err != nil {
		return err
	}
	c.term.Notef("The schema is up to date.")
	return nil
}
