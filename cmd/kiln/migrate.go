package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kiln/store"
)

type migrateCommand struct {
	term     *terminal
	database databaseSettings
	options  store.MigrateOptions
}

func newMigrateCommand(term *terminal) *cobra.Command {
	c := &migrateCommand{term: term}
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Bring the database's schema up to date",
		Long: `Bring the database's schema up to date. Run it as the role that owns the schema.
It can be repeated, and several nodes may run it at once.`,
		Example: "  kiln migrate\n  kiln migrate --role kiln --audit-retention 2160h",
		Args:    cobra.NoArgs,
		RunE:    runner(c.run).cobra,
	}
	c.database.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&c.options.Role, "role", "", "grant this Postgres role all that kiln needs, and no way to change the audit log")
	addAuditRetentionFlag(cmd.Flags(), &c.options)
	return cmd
}

func addAuditRetentionFlag(flags *pflag.FlagSet, options *store.MigrateOptions) {
	flags.DurationVar(&options.AuditRetention, "audit-retention", 0, "how long audit rows are kept from now on (at first 365 days)")
}

func checkAuditRetention(options store.MigrateOptions) error {
	if options.AuditRetention < 0 {
		return badInput(fmt.Errorf("--audit-retention is %s; it must be above 0", options.AuditRetention))
	}
	return nil
}

func (c *migrateCommand) run(ctx context.Context, _ []string) error {
	if err := cmp.Or(checkAuditRetention(c.options), c.database.check()); err != nil {
		return err
	}
	if err := store.Migrate(ctx, c.database.url, c.options); err != nil {
		return err
	}
	c.term.notef("The schema is up to date.")
	return nil
}
