// Package admin does the operator's tasks, which go to the database and the
// image store directly and need no API key.
package admin

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/store"
)

// Database is the flag that says where Postgres is.
type Database struct{ URL string }

// AddFlags adds the flag.
func (d *Database) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&d.URL, "database-url", "", "the `URL` of Postgres; prefer KILN_DATABASE_URL, which other users cannot see")
}

// Check returns an error if the flag is not set.
func (d *Database) Check() error {
	if d.URL == "" {
		return exit.BadInput(errors.New("KILN_DATABASE_URL is not set; give the address of Postgres, or load the env file of `kiln up`"))
	}
	return nil
}

// With opens the store, calls use with it, and closes it.
func (d *Database) With(ctx context.Context, use func(*store.Store) error) error {
	if err := d.Check(); err != nil {
		return err
	}
	db, err := store.Open(ctx, d.URL)
	if err != nil {
		return err
	}
	defer db.Close()
	return use(db)
}

// Migration is the options that `kiln migrate` and `kiln up` share.
type Migration struct{ store.MigrateOptions }

// AddFlags adds their flags.
func (m *Migration) AddFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&m.AuditRetention, "audit-retention", 0, "how long audit rows are kept from now on (at first 365 days)")
}

// Check returns an error if an option is out of range.
func (m *Migration) Check() error {
	if m.AuditRetention < 0 {
		return exit.BadInput(fmt.Errorf("--audit-retention is %s; it must be above 0", m.AuditRetention))
	}
	return nil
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
