package runner_test

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

func archiveOf(files map[string]string) *jobs.Content {
	var data bytes.Buffer
	writer := tar.NewWriter(&data)
	for name, text := range files {
		_ = writer.WriteHeader(&tar.Header{Name: name, Mode: 0o750, Size: int64(len(text))})
		_, _ = io.WriteString(writer, text)
	}
	writer.Close()
	return &jobs.Content{Data: data.Bytes()}
}

func TestArchive(t *testing.T) {
	unpacked := bash("stat -c %a d/a; cat d/a b", `"files": {"b": "file"}`)
	unpacked.Archive = archiveOf(map[string]string{"d/a": "archive ", "b": "replaced"})
	changed := bash("find . -type f | sort; cat a", `"remove": ["./gone", "d"]`)
	changed.Archive = archiveOf(map[string]string{"a": "old", "gone": "", "d/e": "", "dd": ""})
	changed.Overlay = archiveOf(map[string]string{"a": "new"})
	escaping := bash("", ``)
	escaping.Archive = archiveOf(map[string]string{"../x": ""})
	checkAll(t, map[string]example{
		"unpacked": {unpacked, want{"stdout": "750\narchive file"}},
		"changed":  {changed, want{"stdout": "./a\n./dd\n./main.sh\nnew"}},
		"escaping": {escaping, want{"status": "setup_error", "message": has(`"../x"`)}},
	})
}

func TestReports(t *testing.T) {
	const tests = `"files": {"test_it.py": "def test_good(): pass\ndef test_bad(): assert 1 == 2"}, "junit": "out/*.xml"`
	const pytest = "pytest -q --junitxml=out/r.xml "
	const passing = `<testsuite><testcase name='a'/></testsuite>`
	checkAll(t, map[string]example{
		"a failure":    {bash(pytest, tests), want{"verdict": "failed", "report.passed": 1, "report.failed": 1, "message": has("test_bad")}},
		"must pass":    {bash(pytest, tests+`, "must_pass": ["test_it.py::test_good"]`), want{"status": "runtime_error", "verdict": "passed"}},
		"one missing":  {bash(pytest+"-k good", tests+`, "must_pass": ["test_it.py::test_gone"]`), want{"status": "ok", "verdict": "failed"}},
		"all pass":     {bash(`echo "`+passing+`" >r.xml`, `"junit": "r.xml"`), passed},
		"then fails":   {bash(`echo "`+passing+`" >r.xml; exit 2`, `"junit": "r.xml"`), want{"verdict": "failed", "report.passed": 1}},
		"only says so": {bash("echo 5 passed", `"junit": "r.xml"`), want{"status": "ok", "verdict": "failed", "message": has("no report")}},
		"empty":        {bash("echo '<testsuites/>' >r.xml", `"junit": "r.xml"`), failed},
		"not XML":      {bash("echo '<a' >r.xml", `"junit": "r.xml"`), want{"verdict": "failed", "message": has("cannot be read")}},
		"uploaded":     {bash("true", `"junit": "r.xml", "files": {"r.xml": "`+passing+`"}`), want{"verdict": "failed", "report": nil}},
	})
}

func TestSetup(t *testing.T) {
	checkAll(t, map[string]example{
		"sees all without inputs": {
			bash("cat a b; ls c 2>/dev/null", `"files": {"a": "1", "c": ""}, "setup": {"commands": [["cp", "a", "b"], ["sh", "-c", "echo 2 >a; rm c; echo said"]]}`),
			want{"stdout": "2\n1", "setup_output": "said\n"},
		},
		"fails":     {bash("echo ran", `"expected_stdout": "ran", "setup": {"commands": [["true"], ["sh", "-c", "echo why >&2; exit 4"]]}`), want{"status": "setup_error", "verdict": "failed", "stdout": "", "setup_output": "why\n", "message": has("command 2")}},
		"times out": {bash("", `"setup": {"commands": [["sleep", "1000"]]}, "limits": {"setup_seconds": 0.3}`), want{"status": "setup_error", "message": has("setup_seconds")}},
		"changes the image": {
			bash("cat /etc/new; ls /etc/apt; ls /etc/debian_version /etc/passwd 2>/dev/null", `"writable": ["/etc"], "setup": {"inputs": [], "commands": [["sh", "-c", "cd /etc; echo new >new; rm -r debian_version apt; mkdir apt; touch apt/only"]]}`),
			want{"stdout": "new\nonly\n/etc/passwd\n"},
		},
		"a module in the home, for cases": {
			python("import mine; print(input())", echoCases+`, "setup": {"commands": [["sh", "-c", "d=$(python3 -m site --user-site); mkdir -p $d; touch $d/mine.py"]]}`),
			passed,
		},
	})
}

func TestSetupIsCachedByAllThatItCanSee(t *testing.T) {
	t.Parallel()
	tenant := rand.Text()
	base := func() jobs.Job {
		job := bash("cat ~/stamp; ls seen; cat link; stat -c %Y old", `"files": {"lock": "v1", "src": "a"},
			"setup": {"inputs": ["lock"], "commands": [["sh", "-c", "mkdir /tmp/s; cp * /tmp/s; mv /tmp/s seen; ln -s src link; touch -d @86400 old; head -c 9 /dev/urandom | base64 >~/stamp"]]}`)
		return job
	}
	stamp := func(tenant string, change func(*jobs.Job)) (string, string) {
		t.Helper()
		job := base()
		change(&job)
		resolved := task(t, job)
		resolved.Tenant = tenant
		stamp, rest, _ := strings.Cut(runTask(t, resolved).Outcome.Stdout, "\n")
		return stamp, rest
	}

	first, rest := stamp(tenant, func(*jobs.Job) {})
	if rest != "lock\na86400\n" {
		t.Fatalf("the first job saw %q", rest)
	}
	if again, rest := stamp(tenant, func(job *jobs.Job) { job.Files["src"] = *jobs.Text("b") }); again != first || rest != "lock\nb86400\n" {
		t.Errorf("with another source file: stamp %q for %q, and %q", again, first, rest)
	}
	if other, _ := stamp(tenant+"2", func(*jobs.Job) {}); other == first {
		t.Error("another tenant got the cached set-up")
	}
	for name, change := range map[string]func(*jobs.Job){
		"input":     func(job *jobs.Job) { job.Files["lock"] = *jobs.Text("v2") },
		"command":   func(job *jobs.Job) { job.Setup.Commands = append(job.Setup.Commands, []string{"true"}) },
		"variable":  func(job *jobs.Job) { job.Env = map[string]string{"A": "1"} },
		"secret":    func(job *jobs.Job) { job.Setup.Secrets = map[string]string{"A": "hunter2"} },
		"allowlist": func(job *jobs.Job) { job.Setup.Network = &jobs.Network{Allow: []string{"example.com"}} },
	} {
		if other, _ := stamp(tenant, change); other == first || other == "" {
			t.Errorf("with another %s, the stamp is %q", name, other)
		}
	}
}

func TestSetupsNetworkAndSecretsAreGoneForTheJob(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.RawQuery) }))
	defer server.Close()
	got := run(t, bash(`cat fetched; echo " [$OF_SETUP]"; curl -s `+server.URL+`; echo $?`, `"secrets": {"OF_JOB": "job-secret"}, "setup": {
		"commands": [["sh", "-c", "curl -sS -o fetched `+server.URL+`?${#OF_SETUP}-${#OF_JOB}"]],
		"secrets": {"OF_SETUP": "setup-secret"}, "network": {"allow": ["`+server.Listener.Addr().String()+`"]}}`))
	want{"stdout": "12-0 []\n7\n"}.check(t, got.Outcome)
	if !slices.ContainsFunc(got.Events, func(e jobs.AuditEvent) bool { return e.Kind == jobs.AuditEgressAllowed }) {
		t.Errorf("no connection was audited: %+v", got.Events)
	}
}

func TestADenialIsAuditedAndExplained(t *testing.T) {
	got := run(t, python("import urllib.request; urllib.request.urlopen('https://other.example.com')", `"network": {"allow": ["packages.example.com"]}`))
	want{"status": "runtime_error", "stderr": has("kiln denied other.example.com:443"), "message": has("not in the job's network.allow")}.check(t, got.Outcome)
	if last := got.Events[len(got.Events)-1]; last.Kind != jobs.AuditEgressDenied || last.Detail["destination"] != "other.example.com:443" {
		t.Errorf("the last event is %+v", last)
	}
}

func TestSecretsAreMaskedAfterJudging(t *testing.T) {
	t.Parallel()
	const secret = `"secrets": {"KEY": "correct-horse"}`
	for name, c := range map[string]example{
		"judged in the clear": {bash("printf ${KEY:0:9}; sleep 0.1; echo ${KEY:9}", secret+`, "expected_stdout": "correct-horse"`), want{"verdict": "passed", "stdout": "***\n"}},
		"a difference":        {bash("echo $KEY", secret+`, "cases": [{"expected_stdout": "other"}]`), want{"verdict": "failed", "cases.0.stdout": "***\n"}},
		"cut short":           {bash("echo $KEY", secret+`, "limits": {"output_bytes": 11}`), want{"stdout": "***"}},
		"files and reports":   {bash(`echo "<testsuite><testcase name='$KEY'/></testsuite>" >$KEY.xml`, secret+`, "collect": ["*.xml"], "junit": "*.xml"`), want{"artifacts.0.path": "***.xml"}},
		"a destination":       {bash("curl -sf http://$KEY.example.com", secret+`, "network": {"allow": []}`), want{"message": has("denied ***.example.com")}},
		"set-up":              {bash("", `"setup": {"commands": [["printenv", "KEY"]], `+secret+`}`), want{"setup_output": "***\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			var live []byte
			resolved := task(t, c.job)
			resolved.Follow = func(_ sandbox.Stream, data []byte) { live = append(live, data...) }
			got := runTask(t, resolved)
			c.want.check(t, got.Outcome)
			all, _ := json.Marshal([]any{got.Outcome, got.Events, string(live), string(bytes.Join(got.Artifacts, nil))})
			if bytes.Contains(all, []byte("correct")) {
				t.Errorf("the secret shows in %s", all)
			}
		})
	}
}
