package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"

	"example.com/kiln/migrations"
)

var errOldSchema = errors.New("run `kiln migrate`")

// checkSchema returns an error unless this kiln may run on the schema. That is its own, or a newer one that says it may.
func checkSchema(ctx context.Context, conn *pgx.Conn) (newer bool, err error) {
	files, err := fs.Glob(migrations.Files, "*.sql")
	if err != nil {
		return false, err
	}
	known, err := goose.NumericComponent(files[len(files)-1])
	if err != nil {
		return false, err
	}
	var found, oldestNode int64
	err = conn.QueryRow(ctx, "select coalesce(max(version_id), 0) from "+versionTable, pgx.QueryExecModeExec).Scan(&found)
	if err == nil && found > known {
		err = conn.QueryRow(ctx, "select oldest_node from schema_compatibility", pgx.QueryExecModeExec).Scan(&oldestNode)
	}
	switch {
	case err != nil && (found > 0 || errorCode(err) != undefinedTable):
		return false, fmt.Errorf("read the schema's version: %w", err)
	case oldestNode > known:
		return true, fmt.Errorf("the database has schema version %d, which needs a kiln that knows %d, and this one knows only up to %d: upgrade kiln", found, oldestNode, known)
	case found < known:
		return false, fmt.Errorf("the database has schema version %d, and this kiln needs %d: %w", found, known, errOldSchema)
	}
	return found > known, nil
}
