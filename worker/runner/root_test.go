package runner_test

import (
	"crypto/rand"
	"slices"
	"testing"

	"example.com/kiln/jobs"
)

const onDisk = `"user": "root", "writable": ["/"]`

func TestUsers(t *testing.T) {
	checkAll(t, map[string]example{
		"root without a disk": {
			bash("id -un; touch /usr/x 2>/dev/null || echo read-only; git init -q && git status --short", `"user": "root"`),
			want{"stdout": "root\nread-only\n?? main.sh\n"},
		},
		"a name": {bash("id -un; touch new; stat -c %U . a", `"user": "nobody", "files": {"a": ""}`), want{"stdout": "nobody\nnobody\nnobody\n"}},
		"an unknown name": {
			bash("", `"user": "absent", "expected_stdout": ""`),
			want{"status": "setup_error", "verdict": "failed", "message": has(`Nothing can run as "absent" (user)`)},
		},
		"root kills its agent": {
			bash("kill -SEGV 1; sleep 1000", `"user": "root", "expected_stdout": "", "collect": ["*"], "limits": {"wall_seconds": 3}`),
			want{"verdict": "failed"},
		},
		"a disk without root": {bash("mkdir /new && id -un", `"writable": ["/"]`), want{"stdout": "sandbox\n"}},
		"each case finds clean files, and the checker has no root": {
			python("import os; print(os.getuid(), os.path.exists('/left')); open('/left', 'w')", onDisk+`, "cases": [{}, {}, {}, {}],
				"checker": {"language": "bash", "code": "[ $(id -u) = 1000 ] && [ ! -w /usr ] && grep -qx '0 False' $3"}`),
			want{"verdict": "passed", "cases_passed": 4},
		},
	})
}

func TestASetupAsRootReachesTheJob(t *testing.T) {
	t.Parallel()
	const script = `useradd ada; install -o ada -m 4755 /usr/bin/id /opt/as-ada; rm /usr/bin/curl; touch /tmp/temporary; cp /etc/input /srv/seen; echo ran`
	tenant := rand.Text()
	for i, inputs := range []string{``, `"inputs": ["/etc/input"],`, `"inputs": ["/etc/input"],`} {
		resolved := task(t, bash("/opt/as-ada -un; cat /srv/seen; ls /tmp /usr/bin/curl 2>/dev/null; true",
			onDisk+`, "files": {"/etc/input": "seen\n", "/tmp/own": ""}, "setup": {`+inputs+`"commands": [["sh", "-ec", "`+script+`"]]}`))
		resolved.Tenant = tenant
		got := runTask(t, resolved)
		want{"stdout": "ada\nseen\n/tmp:\nown\n"}.check(t, got.Outcome)
		if cached := got.Outcome.SetupOutput == ""; cached != (i == 2) {
			t.Errorf("job %d: the set-up said %q", i, got.Outcome.SetupOutput)
		}
		if !slices.ContainsFunc(got.Events, func(event jobs.AuditEvent) bool {
			return event.Kind == jobs.AuditCommand && event.Detail["user"] == "root"
		}) {
			t.Errorf("no event shows the user: %+v", got.Events)
		}
	}
}

func TestASetupWithItsOwnEnvIsCachedWhateverTheJobsIs(t *testing.T) {
	t.Parallel()
	tenant := rand.Text()
	for i, value := range []string{"first", "second"} {
		resolved := task(t, bash("cat seen; echo $OF_JOB$OF_SETUP", `"env": {"OF_JOB": "`+value+`"},
			"setup": {"inputs": [], "env": {"OF_SETUP": "own"}, "commands": [["sh", "-c", "echo $OF_JOB$OF_SETUP | tee seen"]]}`))
		resolved.Tenant = tenant
		got := runTask(t, resolved).Outcome
		want{"stdout": "own\n" + value + "\n"}.check(t, got)
		if cached := got.SetupOutput == ""; cached != (i > 0) {
			t.Errorf("job %d: the set-up said %q", i, got.SetupOutput)
		}
	}
}

func TestAbsolutePaths(t *testing.T) {
	t.Parallel()
	// In Debian, /var/run is an absolute link to /run.
	got := run(t, bash("cat /run/note a; mkdir -p /logs/x; cp /srv/passing.xml /logs/x/report.xml", `"writable": ["/"],
		"files": {"/var/run/note": "1", "/work/a": "2", "/srv/passing.xml": "<testsuite><testcase name='t'/></testsuite>"},
		"junit": "/logs/**/*.xml", "collect": ["a", "/work/a", "/logs/*/report.xml"]`))
	want{
		"stdout": "12", "verdict": "passed", "report.passed": 1, "truncated": false,
		"artifacts.0.path": "a", "artifacts.1.path": "logs/x/report.xml", "artifacts.2": nil,
	}.check(t, got.Outcome)
}

func TestEachStepOfASandboxOfRootHasItsUser(t *testing.T) {
	t.Parallel()
	session := open(t, shared.base, heldTask(t, jobs.Job{User: jobs.UserRoot, Writable: []string{"/"}}))
	write := func(user, path string) jobs.Job {
		return jobs.Job{User: user, File: &jobs.FileOperation{Op: jobs.FileWrite, Path: path, Content: jobs.Text("x")}}
	}
	for _, step := range []example{
		{bash("useradd --create-home ada; id -un", ""), want{"stdout": "root\n"}},
		{jobs.Job{User: "ada", Command: []string{"sh", "-c", "touch mine; id -un"}}, want{"stdout": "ada\n"}},
		{python("import os; kept = 1; print(os.getuid())", ""), want{"stdout": "0\n"}},
		{python("import os; print(os.getuid(), 'kept' in globals())", `"user": "job"`), want{"stdout": "1000 False\n"}},
		{write("job", "/etc/x"), want{"file.errno": "EACCES"}},
		{write("ada", "~/x"), want{"status": "ok"}},
		{bash("", `"user": "absent"`), want{"status": "setup_error"}},
		{python("import os; print(kept, os.getuid(), os.stat('/home/ada/x').st_uid != 0)", ""), want{"stdout": "1 0 True\n"}},
	} {
		session.checkStep(t, step)
	}
	checkClose(t, session.Session, nil, want{})
}
