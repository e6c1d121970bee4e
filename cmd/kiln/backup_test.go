package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/store/local"
)

// This follows docs/operations.md.
func TestADumpRestoresResultsKeysAndWaitingJobs(t *testing.T) {
	t.Parallel()
	kilntest.NeedSandboxes(t)
	old := kilntest.Up(t, "--slots", "0")
	worker := old.Command("worker", "--slots", "1").Start(t)
	finished := parseLines[jobs.Result](t, expect(t, old.Command("run", "-").WithStdin(`{"command":["echo","kept"]}`).Run(t), 0).Stdout)[0]
	worker.Stop()
	waiting, err := old.Client.Submit(t.Context(), jobs.Job{Command: []string{"sh", "-c", `test "$WORD" = sealed`}, Secrets: map[string]string{"WORD": "sealed"}})
	if err != nil {
		t.Fatal(err)
	}
	audit := expect(t, old.Command("audit", "--json", finished.ID).Run(t), 0).Stdout

	bin, err := local.FindPostgres()
	if err != nil {
		t.Fatal(err)
	}
	postgres := func(program string, args ...string) (string, error) {
		output, err := exec.Command(filepath.Join(bin, program), args...).CombinedOutput()
		return string(output), err
	}
	dir := kilntest.TempDir(t)
	dump, owner := filepath.Join(dir, "kiln.dump"), strings.Replace(old.Vars["KILN_DATABASE_URL"], local.Role+"@", local.OwnerRole+"@", 1)
	if output, err := postgres("pg_dump", "--format=custom", "--file", dump, owner); err != nil {
		t.Fatalf("pg_dump: %v\n%s", err, output)
	}
	old.Stop()

	fresh, err := local.Start(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = fresh.Close() })
	if output, err := postgres("pg_restore", "--single-transaction", "--dbname", fresh.Postgres.OwnerURL(), dump); err != nil {
		t.Fatalf("pg_restore: %v\n%s", err, output)
	}
	old.Vars["KILN_DATABASE_URL"], old.Vars["KILN_REDIS_URL"] = fresh.Postgres.URL(), fresh.Redis.URL()
	old.Command("serve", "--listen", strings.TrimPrefix(old.Vars["KILN_URL"], "http://")).Start(t).AwaitLog("ready")
	old.Command("worker", "--slots", "1").Start(t).AwaitLog("ready")

	if got, err := old.Client.Job(t.Context(), finished.ID); err != nil || !cmp.Equal(got, finished) {
		t.Errorf("the finished job is %+v (%v), want %+v", got, err, finished)
	}
	if got := old.Command("audit", "--json", finished.ID).Run(t).Stdout; audit == "" || got != audit {
		t.Errorf("its audit trail is:\n%swant:\n%s", got, audit)
	}
	if got, err := old.Client.Wait(t.Context(), waiting.ID); err != nil || got.Status != jobs.StatusOK {
		t.Errorf("the waiting job came to %+v, %v", got, err)
	}
	if output, _ := postgres("psql", "-Xc", "delete from audit", fresh.Postgres.URL()); !strings.Contains(output, "permission denied") {
		t.Errorf("deleting the audit log gave: %s", output)
	}
}
