package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kiln/store"
)

// databaseSettings say where Postgres is.
type databaseSettings struct{ url string }

func (s *databaseSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.url, "database-url", "", "the `URL` of Postgres; prefer KILN_DATABASE_URL, which other users cannot see")
}

func (s *databaseSettings) check() error {
	if s.url == "" {
		return badInput(errors.New("KILN_DATABASE_URL is not set; give the address of Postgres, or load the env file of `kiln up`"))
	}
	return nil
}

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

func (c *migrateCommand) run(ctx context.Context, _ []string) error {
	if err := c.database.check(); err != nil {
		return err
	}
	if err := store.Migrate(ctx, c.database.url, c.options); err != nil {
		return err
	}
	c.term.notef("The schema is up to date.")
	return nil
}

// admin is what the commands that work on the database itself share.
type admin struct {
	term     *terminal
	database databaseSettings
	json     bool
}

// group completes a command that only holds others.
func (a *admin) group(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	a.database.addFlags(cmd.PersistentFlags())
	cmd.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, one object on each line")
	cmd.AddCommand(children...)
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

// command completes cmd so that it calls run with the store.
func (a *admin) command(cmd *cobra.Command, run func(ctx context.Context, db *store.Store, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.database.check(); err != nil {
			return err
		}
		db, err := store.Open(cmd.Context(), a.database.url)
		if err != nil {
			return err
		}
		defer db.Close()
		return run(cmd.Context(), db, args)
	}
	return cmd
}

func findTenant(ctx context.Context, db *store.Store, name string) (store.Tenant, error) {
	tenant, err := db.Tenant(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		err = badInput(fmt.Errorf("there is no tenant %q; `kiln tenant list` shows them", name))
	}
	return tenant, err
}
