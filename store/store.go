// Package store keeps kiln's state in Postgres, and holds all of its SQL.
//
// Each change of a job's state is one guarded write, committed with its audit
// rows. What a worker writes goes in a single round trip, so a frozen worker
// holds no lock. Reads that take a tenant's id show nothing of another tenant's.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

var (
	// ErrNotFound means that there is no such thing, or that it is another tenant's.
	ErrNotFound = errors.New("not found")
	// ErrExists means that the name is taken.
	ErrExists = errors.New("already exists")
	// ErrBadCursor means that a cursor is not one that kiln gave out.
	ErrBadCursor = errors.New("the cursor is not one that this listing gave out")
)

const (
	defaultMaxConns = 12
	connectTimeout  = 5 * time.Second
)

// plannerSettings keep cached plans on the indexes that every query here is written for. The
// queue can go from no rows to millions faster than the statistics follow, so they would mislead the planner.
const plannerSettings = `set plan_cache_mode = force_generic_plan; set enable_seqscan = off;
	set enable_bitmapscan = off; set jit = off`

// Store is a pool of connections to kiln's database. It is safe for concurrent use.
type Store struct {
	pool    *pgxpool.Pool
	uploads *uploadLimiter
	objects *fleetBucket
	fleet   atomic.Pointer[cachedFleet]
}

// Open connects to the database at url, directly or through a pooler such as
// PgBouncer, and checks that its schema is the one that this program knows.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	conn, pooled, err := connect(ctx, config.ConnConfig)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	if _, err := checkSchema(ctx, conn); err != nil {
		return nil, err
	}
	if !pooled {
		config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, plannerSettings)
			return err
		}
	}
	return newStore(ctx, config)
}

// NewPool returns a store on the same database with its own connections, so that load on s cannot starve it.
func (s *Store) NewPool(ctx context.Context) (*Store, error) { return newStore(ctx, s.pool.Config()) }

func newStore(ctx context.Context, config *pgxpool.Config) (*Store, error) {
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	return &Store{pool: pool, uploads: newUploadLimiter(config.MaxConns), objects: &fleetBucket{}}, nil
}

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("the database URL: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultMaxConns
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "kiln"
	}
	return config, nil
}

// connect opens one connection, and adjusts config if the server is a pooler. It knows a pooler
// by the process id that it announces, which is not that of the Postgres backend.
func connect(ctx context.Context, config *pgx.ConnConfig) (conn *pgx.Conn, pooled bool, err error) {
	conn, err = pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, false, fmt.Errorf("connect to Postgres: %w", err)
	}
	var pid int64
	if err := conn.QueryRow(ctx, "select pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid); err != nil {
		return nil, false, errors.Join(fmt.Errorf("connect to Postgres: %w", err), conn.Close(ctx))
	}
	pooled = pid != int64(conn.PgConn().PID())
	if pooled {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return conn, pooled, nil
}

// Close waits for the calls under way and closes every connection.
func (s *Store) Close() { s.pool.Close() }

// Ping says whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// Calls returns how many queries and transactions this store has begun.
func (s *Store) Calls() int64 { return s.pool.Stat().AcquireCount() }

// IsUnstorable reports whether err means that the data itself cannot be stored. To decide on a retry, use IsTransient.
func IsUnstorable(err error) bool {
	code := errorCode(err)
	return errors.Is(err, errUnstorable) || strings.HasPrefix(code, "22") || strings.HasPrefix(code, "54")
}

var (
	errUnstorable = errors.New("cannot be stored")
	errUnreadable = errors.New("cannot be read")
)

const (
	uniqueViolation = "23505"
	undefinedTable  = "42P01"
)

func errorCode(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// querier is the pool or a transaction.
type querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// transact runs work in a transaction. Postgres aborts the transaction if this process freezes during it.
func (s *Store) transact(ctx context.Context, work func(pgx.Tx) error) error {
	options := pgx.TxOptions{BeginQuery: "begin; set local idle_in_transaction_session_timeout = '10s'"}
	return pgx.BeginTxFunc(ctx, s.pool, options, work)
}

// collect runs a query and scans all of its rows.
func collect[T any](ctx context.Context, db querier, scan func(pgx.CollectableRow) (T, error), sql string, args ...any) ([]T, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}

// first uploads the rows of a look-up into its one value.
func first[T any](rows []T, err error) (T, error) {
	var none T
	switch {
	case err != nil:
		return none, err
	case len(rows) == 0:
		return none, ErrNotFound
	}
	return rows[0], nil
}

// NewID returns an id for a job or a batch. Ids sort by the time at which they were made.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// toUUID converts an id. Text that is not a valid id becomes NULL, which matches no row.
func toUUID(id string) pgtype.UUID {
	parsed, err := uuid.Parse(id)
	return pgtype.UUID{Bytes: parsed, Valid: err == nil}
}

func toUUIDs(ids []string) []pgtype.UUID {
	all := make([]pgtype.UUID, len(ids))
	for i, id := range ids {
		all[i] = toUUID(id)
	}
	return all
}

// toText makes any string fit for a text column.
func toText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// toBytes keeps an empty string from becoming NULL.
func toBytes(text string) []byte { return append([]byte{}, text...) }
