package store_test

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"golang.org/x/sync/errgroup"

	"example.com/kiln/jobs"
	"example.com/kiln/migrations"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestNodesMayMigrateAtOnceAndANewerSchemaSaysWhoMayUseIt(t *testing.T) {
	database, ctx := storetest.EmptyDatabase(t), t.Context()
	if _, err := store.Open(ctx, database); err == nil || !strings.Contains(err.Error(), "kiln migrate") {
		t.Errorf("with no schema: %v", err)
	}
	var nodes errgroup.Group
	for range 4 {
		nodes.Go(func() error { return store.Migrate(ctx, database, store.MigrateOptions{}) })
	}
	check(nodes.Wait())
	must(store.Open(ctx, database)).Close()

	owner := storetest.Connect(t, database)
	must(owner.Exec(ctx, "insert into schema_versions (version_id, is_applied) values (9999, true)"))
	must(store.Open(ctx, database)).Close()
	check(store.Migrate(ctx, database, store.MigrateOptions{}))

	must(owner.Exec(ctx, "update schema_compatibility set oldest_node = 9998"))
	_, err := store.Open(ctx, database)
	for _, err := range []error{err, store.Migrate(ctx, database, store.MigrateOptions{})} {
		if err == nil || !strings.Contains(err.Error(), "upgrade kiln") {
			t.Errorf("with a newer schema: %v", err)
		}
	}
}

func TestAMigrationThatWaitsForATableHoldsUpNoNode(t *testing.T) {
	database, ctx := storetest.EmptyDatabase(t), t.Context()
	db := stdlib.OpenDB(*must(pgx.ParseConfig(database)))
	defer db.Close()
	must(must(goose.NewProvider(goose.DialectPostgres, db, migrations.Files, goose.WithTableName("schema_versions"))).UpTo(ctx, 16))
	backup, node := must(storetest.Connect(t, database).Begin(ctx)), storetest.Connect(t, database)
	must(backup.Exec(ctx, "select from jobs"))

	migrated := make(chan error, 1)
	go func() { migrated <- store.Migrate(ctx, database, store.MigrateOptions{}) }()
	for waiting := false; !waiting && len(migrated) == 0; time.Sleep(5 * time.Millisecond) {
		check(node.QueryRow(ctx, "select exists (select from pg_locks where relation = 'jobs'::regclass and not granted)").Scan(&waiting))
	}
	must(node.Exec(ctx, "set statement_timeout = '2min'; select from jobs"))
	check(backup.Rollback(ctx))
	check(<-migrated)
}

func TestTheAuditLogIsAppendOnly(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	id := admit(t, env.Store, submission(env.Caller, 1, false))
	kiln, owner := storetest.Connect(t, env.DatabaseURL), storetest.Connect(t, env.OwnerURL)
	for _, sql := range []string{"update audit set actor = 'x'", "delete from audit", "truncate audit"} {
		if _, err := owner.Exec(ctx, sql); err == nil {
			t.Errorf("the owner could %s", sql)
		}
	}
	for _, sql := range []string{
		"update audit set actor = 'x'", "delete from audit", "truncate audit", "drop table audit",
		"alter table audit disable trigger all", "update audit_policy set retention = '1 microsecond'",
	} {
		if _, err := kiln.Exec(ctx, sql); err == nil {
			t.Errorf("kiln's role could %s", sql)
		}
	}
	must(kiln.Exec(ctx, "create temp table audit_policy as select interval '0' as retention; select audit_purge(10)"))
	if events := must(env.Store.Audit(ctx, env.Caller.Tenant.ID, id)); len(events) != 1 || events[0].Actor != env.Caller.Actor() {
		t.Errorf("the log has %+v", events)
	}
	check(store.Migrate(ctx, env.DatabaseURL, store.MigrateOptions{}))
}

func TestEachKindOfRowHasItsOwnRetention(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db, tenant, owner := env.Store, env.Caller.Tenant.ID, storetest.Connect(t, env.OwnerURL)
	check(db.PutBlobs(ctx, tenant, map[string][]byte{"digest": {1}}))
	for _, sub := range []store.Submission{submission(env.Caller, 1, false), submission(env.Caller, 1200, true)} {
		sub.IdempotencyKey = store.NewID()
		admit(t, db, sub)
	}
	claims := start(t, db, 1200)
	kept := passed(claims[0].Lease)
	kept.Outcome.Artifacts, kept.Artifacts = []jobs.Artifact{{Path: "a"}}, [][]byte{{1}}
	must(db.Finish(ctx, "w", []store.Completion{kept}))
	finish(t, db, claims...)
	unfinished := admit(t, db, submission(env.Caller, 2, true))
	finish(t, db, start(t, db, 1)...)

	purge := func(keep store.Retention, want string) {
		t.Helper()
		for must(db.Purge(ctx, keep)) > 0 {
		}
		var counts []string
		for _, table := range []string{"artifacts", "blob_chunks", "batches", "jobs", "results", "idempotency_keys", "audit"} {
			var count int
			check(owner.QueryRow(ctx, "select count(*) from "+table).Scan(&count))
			counts = append(counts, fmt.Sprint(count))
		}
		if got := strings.Join(counts, " "); got != want {
			t.Errorf("with %+v, the tables have %s rows, want %s", keep, got, want)
		}
	}
	const moment = time.Microsecond
	purge(store.DefaultRetention, "1 1 2 1203 1202 2 3607")
	purge(store.Retention{Artifacts: moment, Blobs: moment}, "0 1 2 1203 1202 2 3607")
	purge(store.Retention{Results: moment}, "0 1 1 2 1 0 3607")
	check(db.CancelBatch(ctx, env.Caller, unfinished, func(store.Cancellation) {}))
	purge(store.Retention{Blobs: moment}, "0 0 1 2 2 0 3609")
	check(store.Migrate(ctx, env.OwnerURL, store.MigrateOptions{AuditRetention: moment}))
	purge(store.Retention{}, "0 0 1 2 2 0 0")
	if usage := must(db.Usage(ctx, tenant, time.Time{})); usage.Jobs != 1203 {
		t.Errorf("the usage is %+v", usage)
	}
}

func TestKeysAreHashedScopedAndRevocable(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db, tenant := env.Store, env.Caller.Tenant.ID
	key, token, err := db.CreateKey(ctx, tenant, "reader", []store.Scope{store.ScopeRead})
	check(err)
	if caller := must(db.Authenticate(ctx, token)); caller.Tenant.ID != tenant || !caller.Key.Allows(store.ScopeRead) || caller.Key.Allows(store.ScopeSubmit) {
		t.Errorf("the caller is %+v", caller)
	}
	var rows string
	check(storetest.Connect(t, env.OwnerURL).QueryRow(ctx, "select string_agg(k::text || encode(hash, 'escape'), '') from api_keys k").Scan(&rows))
	if strings.Contains(rows, token[len(token)-16:]) {
		t.Error("the token is stored")
	}
	must(db.RevokeKey(ctx, tenant, key.ID))
	if _, err := db.Authenticate(ctx, token); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("a revoked key: %v", err)
	}
	if _, err := db.CreateTenant(ctx, store.Tenant{Name: store.DefaultTenant}); !errors.Is(err, store.ErrExists) {
		t.Errorf("a second default tenant: %v", err)
	}
}

func TestBehindPgBouncer(t *testing.T) {
	database, ctx := startPgBouncer(t, storetest.EmptyDatabase(t)), t.Context()
	check(store.Migrate(ctx, database, store.MigrateOptions{AuditRetention: time.Hour}))
	db := must(store.Open(ctx, database))
	defer db.Close()
	caller := store.Caller{Tenant: must(db.Tenant(ctx, store.DefaultTenant))}

	// More clients than server connections, so that each transaction may land on any of them.
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() { admit(t, db, submission(caller, 5, true)) })
	}
	clients.Wait()
	for _, request := range release(t, db, 5) {
		clients.Go(func() {
			claims := must(db.Claim(ctx, "w", lease, []store.ClaimRequest{request}))
			must(db.Heartbeat(ctx, "w", store.Profile{}, lease, []store.Lease{claims[0].Lease}))
			finish(t, db, claims...)
			must(db.Result(ctx, caller.Tenant.ID, request.JobID))
		})
	}
	clients.Wait()
	must(db.Purge(ctx, store.DefaultRetention))
	if usage := must(db.Usage(ctx, caller.Tenant.ID, time.Time{})); usage.Jobs != 40 {
		t.Errorf("the usage is %+v", usage)
	}
}

// startPgBouncer pools a database by transaction, and returns the pool's URL.
func startPgBouncer(t *testing.T, database string) string {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		sandboxtest.Missing(t, "PgBouncer is not installed")
	}
	target := must(url.Parse(database))
	// It refuses to run as root, so it runs as the owner of Postgres's directory, and is handed that and its own.
	dir, server := must(os.Open(t.TempDir())), must(os.Open(target.Query().Get("host")))
	defer dir.Close()
	defer server.Close()
	check(os.WriteFile(filepath.Join(dir.Name(), "ini"), fmt.Appendf(nil, `[databases]
kiln = host=/proc/self/fd/4 dbname=%s user=%s
[pgbouncer]
unix_socket_dir = /proc/self/fd/3
auth_type = any
pool_mode = transaction
default_pool_size = 3
`, target.Path[1:], target.User.Username()), 0o644))
	cmd := exec.Command(program, "-q", "/proc/self/fd/3/ini")
	cmd.ExtraFiles, cmd.Stderr = []*os.File{dir, server}, t.Output()
	if owner := must(server.Stat()).Sys().(*syscall.Stat_t); os.Geteuid() == 0 {
		check(dir.Chown(int(owner.Uid), int(owner.Gid)))
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
	}
	check(cmd.Start())
	t.Cleanup(func() {
		check(cmd.Process.Kill())
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("unix", dir.Name()+"/.s.PGSQL.6432"); err == nil {
			check(conn.Close())
			return "postgres://kiln@:6432/kiln?host=" + dir.Name()
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
