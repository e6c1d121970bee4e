package main

import (
	"context"
	"errors"
	"fmt"
	"iter"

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

// with calls use with the store.
func (s *databaseSettings) with(ctx context.Context, use func(*store.Store) error) error {
	if err := s.check(); err != nil {
		return err
	}
	db, err := store.Open(ctx, s.url)
	if err != nil {
		return err
	}
	defer db.Close()
	return use(db)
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
	cmd.RunE = showHelp
	return cmd
}

// command completes cmd so that it calls run with the store.
func (a *admin) command(cmd *cobra.Command, run func(ctx context.Context, db *store.Store, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.database.with(cmd.Context(), func(db *store.Store) error { return run(cmd.Context(), db, args) })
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

// eachOf yields the items of a listing's pages.
func eachOf[T any](pages iter.Seq2[[]T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for items, err := range pages {
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}
