package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/local"
)

// Each directory here has a dump of an earlier version's database, and what that version said of it.
const releasesDir = "testdata/releases"

// releaseKeyring is 32 zero bytes. It sealed the secrets in the dumps.
const releaseKeyring = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="

// keepForEver stops retention from taking rows that grow older with every run.
var keepForEver = []string{"--keep-results", "0", "--keep-artifacts", "0", "--keep-blobs", "0"}

// reading is what kiln says of a database: JSON values, by the question that was asked.
type reading map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheDatabaseOfAnEarlierVersionOpens(t *testing.T) {
	if *record {
		recordRelease(t)
	}
	for _, release := range must(os.ReadDir(releasesDir)) {
		t.Run(release.Name(), func(t *testing.T) {
			dir := filepath.Join(releasesDir, release.Name())
			var recorded reading
			if err := json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "reading.json"))), &recorded); err != nil {
				t.Fatal(err)
			}
			token := recorded["token"].(string)
			stack := kilntest.UpIn(t, restore(t, filepath.Join(dir, "dump.sql"), token),
				"--slots", "0", "--secret-keys", releaseKeyring, "--audit-retention", "876000h")
			for _, loss := range losses("", map[string]any(recorded), map[string]any(read(t, stack))) {
				t.Error(loss)
			}

			checkKinds(t, stack)

			kilntest.NeedSandboxes(t)
			stack.Command(append([]string{"worker", "--slots", "1"}, keepForEver...)...).Start(t).AwaitLog("ready")
			batch := must(stack.Client.WaitBatch(t.Context(), submitUnfinished(t, stack.Client).ID))
			if _, known := recorded["GET /v1/batches/"+batch.ID]; !known || batch.Verdicts[jobs.VerdictPassed] != 1 || batch.Done != 2 {
				t.Errorf("the batch that was left queued came to %+v", batch)
			}
		})
	}
}

// checkKinds checks that each row has the kind which its spec and its audit trail show.
func checkKinds(t *testing.T, stack *kilntest.Stack) {
	ctx := t.Context()
	db := must(store.Open(ctx, stack.Vars["KILN_DATABASE_URL"]))
	defer db.Close()
	tenant, seen := must(db.Tenant(ctx, store.DefaultTenant)).ID, map[store.Kind]bool{}
	for result, err := range stack.Client.Jobs(ctx, client.JobFilter{}) {
		id, want := must(result, err).ID, store.KindJob
		if must(db.Job(ctx, tenant, id)).IdleSeconds > 0 {
			want = store.KindSandbox
		} else if must(db.Audit(ctx, tenant, id))[0].Detail["sandbox"] != nil {
			want = store.KindStep
		}
		seen[want] = true
		if got := must(db.Kind(ctx, tenant, id)); got != want {
			t.Errorf("the %s %s is stored as a %s", want, id, got)
		}
	}
	if len(seen) != 3 {
		t.Errorf("the dump has only these kinds: %v", seen)
	}
}

// restore makes a data directory as an earlier `kiln up` would have left it.
func restore(t *testing.T, dump, token string) string {
	dir := filepath.Join(kilntest.TempDir(t), "data")
	stack, err := local.Start(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer stack.Close()
	conn := must(pgx.Connect(t.Context(), stack.Postgres.OwnerURL()))
	defer conn.Close(t.Context())
	must(conn.Exec(t.Context(), string(must(os.ReadFile(dump)))))
	if err := os.WriteFile(filepath.Join(dir, "token"), []byte(token), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

// read asks for all that is stored, in each way that a user can.
func read(t *testing.T, stack *kilntest.Stack) reading {
	ctx, token := t.Context(), stack.Vars["KILN_TOKEN"]
	found := reading{"token": token}
	note := func(question, answer string) {
		var value any
		if err := json.Unmarshal([]byte(answer), &value); err != nil {
			t.Fatalf("%s: %v", question, err)
		}
		if object, ok := value.(map[string]any); ok {
			delete(object, "waiting") // It is advice, and not stored.
		}
		found[question] = value
	}
	get := func(path string) string { return bodyOf(t, http.MethodGet, stack.Vars["KILN_URL"]+path, token, "") }
	noteRoute := func(path string) { note("GET "+path, get(path)) }

	db := must(store.Open(ctx, stack.Vars["KILN_DATABASE_URL"]))
	defer db.Close()
	tenant := must(db.Tenant(ctx, store.DefaultTenant))
	for result, err := range stack.Client.Jobs(ctx, client.JobFilter{}) {
		if err != nil {
			t.Fatal(err)
		}
		noteRoute("/v1/jobs/" + result.ID)
		for _, artifact := range result.Artifacts {
			found["artifact "+result.ID+"/"+url.PathEscape(artifact.Path)] = jobs.Digest(must(stack.Client.Artifact(ctx, result.ID, artifact.Path)))
		}
		job := must(db.Job(ctx, tenant.ID, result.ID))
		note("job "+result.ID, string(must(json.Marshal(job))))
		for _, content := range job.Contents() {
			if content.Blob != "" {
				found["blob "+content.Blob] = jobs.Digest(must(db.Blob(ctx, tenant.ID, content.Blob)))
			}
		}
	}
	for batch, err := range stack.Client.Batches(ctx) {
		if err != nil {
			t.Fatal(err)
		}
		noteRoute("/v1/batches/" + batch.ID)
	}
	noteRoute("/v1/deliveries")
	found["webhook secret"] = jobs.Digest([]byte(get("/v1/webhook-secret")))
	found["repeated job"] = must(stack.Client.Submit(ctx, repeatedJob, client.WithIdempotencyKey("once"))).ID

	for _, command := range []string{"audit --all-tenants", "tenant list", "tenant usage", "key list"} {
		lines := stdoutOf(t, stack.Command(append(strings.Fields(command), "--json")...))
		note("kiln "+command, "["+strings.ReplaceAll(lines, "\n", ",")+"]")
	}

	conn := must(pgx.Connect(ctx, stack.Vars["KILN_DATABASE_URL"]))
	defer conn.Close(ctx)
	var view string
	var auditRows int
	if err := conn.QueryRow(ctx, "select json_agg(r order by job_id)::text, (select count(*) from audit) from job_results r").Scan(&view, &auditRows); err != nil {
		t.Fatal(err)
	}
	note("view job_results", view)
	if shown := len(found["kiln audit --all-tenants"].([]any)); shown != auditRows {
		t.Errorf("%d of %d audit rows were read", shown, auditRows)
	}
	return found
}

// losses says where now differs from then. An object may have gained fields.
func losses(path string, then, now any) (lost []string) {
	switch then := then.(type) {
	case map[string]any:
		if now, ok := now.(map[string]any); ok {
			for _, name := range slices.Sorted(maps.Keys(then)) {
				lost = append(lost, losses(path+" › "+name, then[name], now[name])...)
			}
			return lost
		}
	case []any:
		if now, ok := now.([]any); ok {
			if len(now) != len(then) {
				return []string{fmt.Sprintf("%s had %d items, and has %d", path, len(then), len(now))}
			}
			for i := range then {
				lost = append(lost, losses(fmt.Sprintf("%s[%d]", path, i), then[i], now[i])...)
			}
			return lost
		}
	}
	if reflect.DeepEqual(then, now) {
		return nil
	}
	return []string{fmt.Sprintf("%s was %.300s, and is %.300s", path, fmt.Sprint(then), fmt.Sprint(now))}
}
