// Package storetest gives each test a real, empty Postgres database and Redis of its own.
package storetest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"

	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/store"
	"example.com/kiln/store/local"
)

// shared is the one Postgres of a test program. Its own database is the template of the tests'.
var shared struct {
	once      sync.Once
	dir       string
	postgres  *local.Postgres
	err       error
	databases atomic.Int64
}

// Main is the TestMain of a package that uses this one. It stops Postgres
// afterwards, and fails the run if a goroutine was leaked. Property tests get a
// fixed seed, unless -rapid.seed or RAPID_SEED gives another.
func Main(m *testing.M, options ...goleak.Option) {
	if seed := flag.Lookup("rapid.seed"); seed != nil && os.Getenv("RAPID_SEED") == "" {
		_ = seed.Value.Set("1") // It is a number.
	}
	code := m.Run()
	var err error
	if shared.postgres != nil {
		shared.postgres.Crash()
		err = shared.postgres.Close()
	}
	err = errors.Join(err, os.RemoveAll(shared.dir))
	if code == 0 {
		err = errors.Join(err, goleak.Find(options...))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// Require skips the test if Postgres or Redis is not installed, or fails it in CI.
func Require(t testing.TB) {
	t.Helper()
	_, postgresErr := local.FindPostgres()
	_, redisErr := local.FindRedis()
	if err := errors.Join(postgresErr, redisErr); err != nil {
		sandboxtest.Missing(t, "%v", err)
	}
}

// Env is a migrated database and a Redis, which last until the test ends.
type Env struct {
	Store *store.Store
	Conn  *queue.Conn
	Bus   *notify.Bus
	// Caller is the default tenant with an admin key, whose token is Token.
	Caller store.Caller
	Token  string

	// DatabaseURL is for the role that kiln runs as, and OwnerURL for the schema's owner.
	DatabaseURL, OwnerURL string
	Redis                 *local.Redis
}

// New returns a new Env.
func New(t testing.TB) *Env {
	t.Helper()
	env, name := &Env{}, newDatabase(t, "kiln")
	env.DatabaseURL, env.OwnerURL = shared.postgres.URLFor(local.Role, name), shared.postgres.URLFor(local.OwnerRole, name)
	var err error
	env.Store, err = store.Open(t.Context(), env.DatabaseURL)
	check(t, err)
	t.Cleanup(env.Store.Close)

	env.Redis, err = local.StartRedis(t.Context(), filepath.Join(shared.dir, name))
	check(t, err)
	t.Cleanup(func() {
		env.Redis.Crash()
		check(t, env.Redis.Close())
	})
	env.Conn, env.Bus = env.OpenQueue(t)

	tenant, err := env.Store.Tenant(t.Context(), store.DefaultTenant)
	check(t, err)
	env.Caller, env.Token = env.newKey(t, tenant)
	return env
}

// EmptyDatabase returns the owner's URL of a database with no schema.
func EmptyDatabase(t testing.TB) string {
	t.Helper()
	name := newDatabase(t, "template0")
	return shared.postgres.URLFor(local.OwnerRole, name)
}

// OpenQueue returns another connection to Redis, as another node would have.
func (e *Env) OpenQueue(t testing.TB) (*queue.Conn, *notify.Bus) {
	t.Helper()
	q, err := queue.Open(t.Context(), e.Redis.URL(), nil)
	check(t, err)
	t.Cleanup(func() { check(t, q.Close()) })
	bus := notify.New(q)
	t.Cleanup(func() { check(t, bus.Close()) })
	return q, bus
}

// NewTenant adds a tenant with an admin key, and returns the key's token too.
func (e *Env) NewTenant(t testing.TB, tenant store.Tenant) (store.Caller, string) {
	t.Helper()
	tenant, err := e.Store.CreateTenant(t.Context(), tenant)
	check(t, err)
	return e.newKey(t, tenant)
}

func (e *Env) newKey(t testing.TB, tenant store.Tenant) (store.Caller, string) {
	t.Helper()
	key, token, err := e.Store.CreateKey(t.Context(), tenant.ID, "test", []store.Scope{store.ScopeAdmin})
	check(t, err)
	return store.Caller{Tenant: tenant, Key: key}, token
}

// Connect opens a plain connection, for a test that reads or changes the tables themselves.
func Connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { check(t, conn.Close(context.Background())) })
	return conn
}

func newDatabase(t testing.TB, template string) (name string) {
	t.Helper()
	Require(t)
	shared.once.Do(func() { shared.err = startPostgres(context.Background()) })
	check(t, shared.err)
	name = fmt.Sprintf("test%d", shared.databases.Add(1))
	conn, err := pgx.Connect(t.Context(), shared.postgres.URLFor(local.OwnerRole, "postgres"))
	check(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "create database "+name+" template "+template)
	check(t, err)
	return name
}

func startPostgres(ctx context.Context) (err error) {
	if shared.dir, err = os.MkdirTemp("", "kiln-test-"); err != nil {
		return err
	}
	if shared.postgres, err = local.StartPostgres(ctx, filepath.Join(shared.dir, "postgres")); err != nil {
		return err
	}
	return errors.Join(skipSyncs(ctx), store.Migrate(ctx, shared.postgres.OwnerURL(), store.MigrateOptions{Role: local.Role}))
}

// skipSyncs keeps a busy disk from holding up a commit for longer than a test's lease. This server is never restarted.
func skipSyncs(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, shared.postgres.URLFor(local.OwnerRole, "postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "alter system set fsync = off")
	if err == nil {
		_, err = conn.Exec(ctx, "select pg_reload_conf()")
	}
	return err
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
