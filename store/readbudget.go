package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/kiln/internal/budget"
)

// maxKeptBytes is the largest read whose connection is used again. A connection keeps the buffer of its last row in memory.
const maxKeptBytes = 2 * maxPageBytes

// sizedRead returns the size of its data, and fetches the data only if that is at most allowed.
type sizedRead[T any] func(db querier, allowed int64) (T, int64, error)

// withinBudget runs a read that may be large. If it is, withinBudget reserves its size from the
// budget of ctx and runs it again. It keeps no connection while it waits for the budget.
func withinBudget[T any](ctx context.Context, s *Store, tenant int32, read sizedRead[T]) (T, error) {
	for allowed := budget.Allowance(ctx); ; {
		var value T
		var size int64
		err := s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) {
			value, size, err = read(conn, allowed)
			if size > maxKeptBytes && size <= allowed {
				_ = conn.Conn().Close(ctx) // The pool opens another.
			}
			return err
		})
		if err != nil || size <= allowed {
			return value, err
		}
		if err := budget.Reserve(ctx, tenant, size); err != nil {
			var none T
			return none, err
		}
		// A page may have grown a little meanwhile.
		allowed = size + budget.FreeBytes
	}
}

// readBytes returns the one value that a query selects as data. Its parameters are the tenant, and args from $3 on.
func (s *Store) readBytes(ctx context.Context, tenant int32, query string, args ...any) ([]byte, error) {
	type sized struct {
		Size int64
		Data []byte
	}
	return withinBudget(ctx, s, tenant, func(db querier, allowed int64) ([]byte, int64, error) {
		row, err := first(collect(ctx, db, pgx.RowToStructByPos[sized],
			"select octet_length(data), case when octet_length(data) <= $2::bigint then data end from ("+query+") found",
			append([]any{tenant, allowed}, args...)...))
		return row.Data, row.Size, err
	})
}
