package store_test

import (
	"database/sql"
	"errors"
	"testing"

	"github.com/pressly/goose/v3"

	"example.com/kiln/jobs"
	"example.com/kiln/migrations"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

func TestARowKeepsTheKindThatItWasAdmittedAs(t *testing.T) {
	env, ctx := storetest.New(t), t.Context()
	db, tenant := env.Store, env.Caller.Tenant.ID
	job, sandbox, step := submission(env.Caller, 1, false), submission(env.Caller, 1, false), submission(env.Caller, 1, false)
	sandbox.Kind = store.KindSandbox
	step.Sandbox = admit(t, db, sandbox)
	want := map[string]store.Kind{step.Sandbox: store.KindSandbox, admit(t, db, job): store.KindJob, admit(t, db, step): store.KindStep}
	for id, kind := range want {
		if got := must(db.Kind(ctx, tenant, id)); got != kind {
			t.Errorf("a %s is stored as a %s", kind, got)
		}
		if _, err := db.SandboxSpec(ctx, tenant, id); errors.Is(err, store.ErrNotFound) == (kind == store.KindSandbox) {
			t.Errorf("reading a %s as a held sandbox gives %v", kind, err)
		}
		if _, err := db.Kind(ctx, tenant+1, id); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("another tenant gets %v", err)
		}
	}
	claims := start(t, db, 2)
	if len(claims) != 2 || claims[0].Kind != want[claims[0].JobID] || claims[1].Kind != want[claims[1].JobID] {
		t.Errorf("the claims are %+v", claims)
	}
}

func TestRowsFromBeforeTheKindColumnGetTheirKind(t *testing.T) {
	database, ctx := storetest.EmptyDatabase(t), t.Context()
	pool := must(sql.Open("pgx", database))
	defer pool.Close()
	must(must(goose.NewProvider(goose.DialectPostgres, pool, migrations.Files, goose.WithTableName("schema_versions"))).UpTo(ctx, 9))

	conn, want := storetest.Connect(t, database), map[string]store.Kind{}
	insert := func(kind store.Kind, spec string) string {
		id := store.NewID()
		must(conn.Exec(ctx, "insert into jobs (id, tenant_id, position, name, spec) values ($1, 1, 0, '', $2)", id, []byte(spec)))
		want[id] = kind
		return id
	}
	insert(store.KindJob, `{"code":"x"}`)
	insert(store.KindJob, `{"code":"{\"idle_seconds\":5}","env":{"idle_seconds":"5"}}`)
	insert(store.KindJob, `{"cases":[{"call":[{"idle_seconds":5}],"expected":"\ud800"}]}`)
	insert(store.KindSandbox, `{"files":{"cases":"\u0000é \"cases\":["},"idle_seconds":0.5}`)
	sandbox := insert(store.KindSandbox, `{"idle_seconds":300}`)
	must(conn.Exec(ctx, "insert into steps (job_id, sandbox_id, tenant_id) values ($1, $2, 1)", insert(store.KindStep, "{}"), sandbox))
	must(conn.Exec(ctx, "insert into audit (job_id, kind, actor, detail) values ($1, $2, '', json_build_object('step', $3::text))",
		sandbox, jobs.AuditStep, insert(store.KindStep, "{}")))

	check(store.Migrate(ctx, database, store.MigrateOptions{}))
	db := must(store.Open(ctx, database))
	defer db.Close()
	for id, kind := range want {
		if got := must(db.Kind(ctx, 1, id)); got != kind {
			t.Errorf("a %s became a %s", kind, got)
		}
	}
}
