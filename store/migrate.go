package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/migrations"
)

const (
	versionTable = "schema_versions"
	// migrationLock is the number of an advisory lock: "kiln" in ASCII.
	migrationLock = 0x6b696c6e
	// lockWait is how long a migration is tried again while its tables are in use.
	lockWait         = 5 * time.Minute
	lockNotAvailable = "55P03"
)

// MigrateOptions holds the settings that only the schema's owner may make.
type MigrateOptions struct {
	// Role, if set, is granted all that kiln needs to run, and no way to change the audit log.
	Role string
	// AuditRetention, if set, is how long audit rows are kept from now on. It starts at 365 days.
	AuditRetention time.Duration
}

// Migrate brings the schema at url up to date. Any number of nodes may call it
// at once. With nothing to do and no options, it needs no more rights than Open.
func Migrate(ctx context.Context, url string, options MigrateOptions) error {
	config, err := parseURL(url)
	if err != nil {
		return err
	}
	conn, _, err := connect(ctx, config.ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)

	// The lock belongs to a transaction, because a session's lock would not survive a pooler.
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, fmt.Sprintf("select pg_advisory_xact_lock(%d)", migrationLock)); err != nil {
			return err
		}
		newer, err := applyMigrations(ctx, config.ConnConfig)
		if err != nil {
			return err
		}
		if newer {
			options.Role = "" // Only the release that made the newer tables knows which rights they need.
		}
		return options.apply(ctx, tx)
	})
}

// applyMigrations reports whether the schema is newer than this kiln, which then leaves it as it is.
func applyMigrations(ctx context.Context, config *pgx.ConnConfig) (newer bool, err error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, fmt.Errorf("connect to Postgres: %w", err)
	}
	newer, err = checkSchema(ctx, conn)
	if err = errors.Join(err, conn.Close(ctx)); !errors.Is(err, errOldSchema) {
		return newer, err
	}
	db := stdlib.OpenDB(*config)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations.Files, goose.WithTableName(versionTable))
	if err != nil {
		return false, err
	}
	// A migration gives up on a lock quickly, since all of the nodes' statements queue behind one that waits.
	for deadline := time.Now().Add(lockWait); ; {
		_, err = provider.Up(ctx)
		switch {
		case err == nil:
			return false, nil
		case errorCode(err) != lockNotAvailable:
			return false, fmt.Errorf("migrate the database: %w", err)
		case time.Now().After(deadline) || !sleep.For(ctx, time.Second):
			return false, fmt.Errorf("migrate the database: another transaction, such as a backup's, keeps a table in use: %w", err)
		}
	}
}

// grants takes the quoted names of a role and of the schema, which must be kiln's alone.
const grants = `
	grant usage on schema %[2]s to %[1]s;
	grant execute on function audit_purge to %[1]s;
	grant select, insert, update, delete on all tables in schema %[2]s to %[1]s;
	revoke insert, update, delete on ` + versionTable + `, schema_compatibility, audit_policy, job_results from %[1]s;
	revoke update, delete on audit from %[1]s;
	revoke update on jobs, results, artifacts, idempotency_keys, blob_chunks from %[1]s`

func (o MigrateOptions) apply(ctx context.Context, tx pgx.Tx) error {
	if o.AuditRetention != 0 {
		if _, err := tx.Exec(ctx, "update audit_policy set retention = $1", pgx.QueryExecModeExec, o.AuditRetention); err != nil {
			return fmt.Errorf("set the audit log's retention: %w", err)
		}
	}
	if o.Role == "" {
		return nil
	}
	var schema, owner string
	if err := tx.QueryRow(ctx, "select current_schema(), current_user", pgx.QueryExecModeExec).Scan(&schema, &owner); err != nil {
		return err
	}
	if o.Role == owner {
		return fmt.Errorf("the role %q owns the schema; name another for kiln to run as", owner)
	}
	if _, err := tx.Exec(ctx, fmt.Sprintf(grants, pgx.Identifier{o.Role}.Sanitize(), pgx.Identifier{schema}.Sanitize())); err != nil {
		return fmt.Errorf("grant rights to %q: %w", o.Role, err)
	}
	return nil
}
