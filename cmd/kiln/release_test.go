package main

import (
	"encoding/json"
	"flag"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/migrations"
	"example.com/kiln/store/local"
)

var record = flag.Bool("record", false, "add what this version stores or offers to the records in testdata")

var repeatedJob = jobs.Job{Name: "repeated", Language: "python", Code: jobs.Text("print('é')"), Metadata: []byte(`{"task":7}`)}

// variedJobs end in many ways, and use each kind of stored field.
const variedJobs = `{"name": "varied", "defaults": {"language": "python"}, "webhook": {"url": "HOOK"}, "jobs": [
	{"name": "right", "code": "print(input())", "stdin": "42", "expected_stdout": "42", "webhook": {"url": "HOOK"}},
	{"name": "wrong\u0000name", "code": "print(1.5)", "expected_stdout": "2", "tolerance": 0.1, "priority": "high"},
	{"name": "binary", "language": "bash", "code": "tee 'out é.bin'; printf '\\xfe' >&2", "stdin": {"base64": "/wAB"}, "collect": ["*.bin"]},
	{"name": "cases", "code": "print(10 // int(input()))", "cases": [{"name": "a", "stdin": "5", "expected_stdout": "2"}, {"stdin": "0", "expected_stdout": ""}]},
	{"name": "function", "code": "f = lambda x: [x, None]", "entry_point": "f", "cases": [{"call": [1], "expected": [1, null]}]},
	{"name": "report", "command": ["cp", "in.xml", "out.xml"], "junit": "out.xml",
	 "files": {"in.xml": "<testsuite><testcase classname='c' name='t'><failure message='no'/></testcase></testsuite>"}},
	{"name": "signal", "code": "import os; os.abort()", "output": "none"},
	{"name": "flood", "command": ["yes"], "limits": {"output_bytes": 8}},
	{"name": "slow", "command": ["sleep", "60"], "limits": {"wall_seconds": 0.1}}
]}`

// submitUnfinished submits the batch that a dump leaves queued. If the batch is there already, it returns that one.
func submitUnfinished(t *testing.T, kiln *client.Client) jobs.BatchStatus {
	blob := jobs.Content{Blob: must(kiln.PutBlob(t.Context(), []byte("from a blob\n")))}
	return must(kiln.SubmitBatch(t.Context(), jobs.Batch{Name: "unfinished", Jobs: []jobs.Job{
		{
			Language: "bash", Code: jobs.Text(`cat; echo "${WORD^^}"`), Stdin: &blob,
			Secrets: map[string]string{"WORD": "sealed"}, ExpectedStdout: jobs.Text("from a blob\nSEALED\n"),
		},
		{Name: "cancelled", Command: []string{"true"}},
	}}, client.WithIdempotencyKey("unfinished")))
}

// recordRelease uses this version as its users would, and keeps its database, unless one of its schema is kept.
func recordRelease(t *testing.T) {
	files := must(fs.Glob(migrations.Files, "*.sql"))
	version, _, _ := strings.Cut(files[len(files)-1], "_")
	dir := filepath.Join(releasesDir, "schema-"+version)
	if _, err := os.Stat(dir); err == nil {
		return
	}
	kilntest.NeedSandboxes(t)
	stack := kilntest.Up(t, "--slots", "0", "--secret-keys", releaseKeyring, "--webhook-allow", "127.0.0.1")
	useEverything(t, stack)

	found := read(t, stack)
	var lines []string
	for _, question := range slices.Sorted(maps.Keys(found)) {
		lines = append(lines, string(must(json.Marshal(question)))+": "+string(must(json.Marshal(found[question]))))
	}
	owner := strings.Replace(stack.Vars["KILN_DATABASE_URL"], "//"+local.Role+"@", "//"+local.OwnerRole+"@", 1)
	dump := must(exec.Command(filepath.Join(must(local.FindPostgres()), "pg_dump"), "--no-owner", "--rows-per-insert=1000", owner).Output())
	// Comments, blank lines, and commands that only psql knows.
	dump = regexp.MustCompile(`(?m)^(--.*|\\.*|)\n`).ReplaceAll(dump, nil)
	for name, data := range map[string][]byte{"dump.sql": dump, "reading.json": []byte("{\n" + strings.Join(lines, ",\n") + "\n}\n")} {
		writeRecord(t, filepath.Join(dir, name), data)
	}
}

func useEverything(t *testing.T, stack *kilntest.Stack) {
	ctx, kiln := t.Context(), stack.Client
	stdoutOf(t, stack.Command("tenant", "create", "acme", "--max-queued", "5", "--max-wall-seconds", "60", "--network-allow", "example.com"))
	stdoutOf(t, stack.Command("key", "create", "acme", "--name", "reader", "--scopes", "read"))
	worker := stack.Command("worker", "--slots", "1").Start(t)
	worker.AwaitLog("ready")

	must(kiln.Run(ctx, repeatedJob, client.WithIdempotencyKey("once")))
	hook, next := receiveHooks(t)
	batch := strings.ReplaceAll(variedJobs, "HOOK", hook)
	t.Log(bodyOf(t, http.MethodPost, stack.Vars["KILN_URL"]+"/v1/batches", stack.Vars["KILN_TOKEN"], batch))
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusOK, http.StatusOK} {
		next().answer <- status
	}
	// One that was left pending would be sent by whoever restores the dump.
	kilntest.Eventually(t, "both events are delivered", func() bool {
		return stdoutOf(t, stack.Command("webhook", "list", "--json", "--state", "pending")) == ""
	})
	must(kiln.RotateWebhookSecret(ctx, 0))

	held := must(kiln.OpenSandbox(ctx, jobs.Job{Name: "held"}))
	must(kiln.Exec(ctx, held.ID, jobs.Job{Name: "step", Command: []string{"echo", "step"}}))
	must(kiln.CloseSandbox(ctx, held.ID))
	must(kiln.Wait(ctx, held.ID))
	worker.Stop()

	for result, err := range kiln.ResultsSoFar(ctx, submitUnfinished(t, kiln).ID) {
		if must(result, err).Result.Name == "cancelled" {
			must(kiln.Cancel(ctx, result.Result.ID))
		}
	}
}

func writeRecord(t *testing.T, path string, data []byte) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
}
