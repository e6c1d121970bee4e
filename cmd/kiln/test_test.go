package main

import (
	"archive/zip"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/store/local"
)

func writeRepository(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// serveIndex serves one package, doubler, to those who know the password.
func serveIndex(t testing.TB, password string, requests *atomic.Int64) (address string) {
	t.Helper()
	const wheel = "doubler-1.0-py3-none-any.whl"
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch _, given, _ := r.BasicAuth(); {
		case given != password:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/simple/doubler/":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprintf(w, `<!DOCTYPE html><a href="/%s">%[1]s</a>`, wheel)
		case r.URL.Path == "/"+wheel:
			archive := zip.NewWriter(w)
			for name, text := range map[string]string{
				"doubler.py":                     "def double(n): return 2 * n\n",
				"doubler-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: doubler\nVersion: 1.0\n",
				"doubler-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
				"doubler-1.0.dist-info/RECORD":   "",
			} {
				file, _ := archive.Create(name)
				_, _ = io.WriteString(file, text)
			}
			archive.Close()
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(index.Close)
	return index.Listener.Addr().String()
}

// agentsTask is a repository with a failing test and a dependency, and a stack that may install it.
type agentsTask struct {
	*kilntest.Stack
	dir, index, password, cache string
	requests                    atomic.Int64
}

func newAgentsTask(t testing.TB) *agentsTask {
	t.Helper()
	task := &agentsTask{password: rand.Text(), cache: t.TempDir()}
	task.Stack = kilntest.Up(t, "--egress-allow", "127.0.0.1", "--setup-cache-dir", t.TempDir(), "--log-level", "debug")
	task.index = serveIndex(t, task.password, &task.requests)
	ballast := make([]byte, 1<<20)
	rand.Read(ballast)
	task.dir = writeRepository(t, map[string]string{
		".gitignore":       "test_ignored.py\n",
		"test_ignored.py":  "def test_ignored(): assert False\n",
		"ballast":          string(ballast),
		"requirements.txt": "doubler\n",
		"app.py":           "from doubler import double\ndef quadruple(n):\n    return double(n)\n",
		"test_app.py":      "from app import quadruple\ndef test_zero(): assert quadruple(0) == 0\ndef test_one(): assert quadruple(1) == 4\n",
	})
	return task
}

const fix = "--- a/app.py\n+++ b/app.py\n@@ -2,2 +2,2 @@\n def quadruple(n):\n-    return double(n)\n+    return double(double(n))\n"

func (a *agentsTask) attempt(patch string, flags ...string) kilntest.Command {
	command := a.Command(append(append([]string{
		"test", a.dir, "--patch", "-", "--junit", "report.xml",
		"--setup", "echo $PIP_INDEX_URL; pip install --user -r requirements.txt", "--setup-input", "requirements.txt",
		"--setup-allow", a.index, "--setup-secret", "PIP_INDEX_URL",
	}, flags...), "--", "python3", "-m", "pytest", "--junitxml=report.xml")...).WithStdin(patch)
	command.Env = append(command.Env, "XDG_CACHE_HOME="+a.cache, "PIP_INDEX_URL=http://agent:"+a.password+"@"+a.index+"/simple")
	return command
}

func decodeResult(t testing.TB, output kilntest.Output) (result jobs.Result, sent int) {
	t.Helper()
	if err := json.Unmarshal([]byte(output.Stdout), &result); err != nil || result.Report == nil {
		t.Fatalf("no report (%v):\n%s%s", err, output.Stdout, output.Stderr)
	}
	if _, err := fmt.Sscanf(output.Stderr, "Sent %d", &sent); err != nil {
		t.Fatal(err)
	}
	return result, sent
}

func TestAnAgentInstallsOnceAndFixesATest(t *testing.T) {
	task := newAgentsTask(t)
	expect(t, task.attempt("").Run(t), exit.CodeBadInput, "outside the tenant's allowlist")
	expect(t, task.Command("tenant", "update", "default", "--network-allow", "127.0.0.0/8").Run(t), 0)

	task.cache = t.TempDir() // The refused attempt has uploaded the files already.
	output := task.attempt("", "--json").Run(t)
	failing, sent := decodeResult(t, expect(t, output, exit.CodeFailure))
	if tests := failing.Report.Tests; len(tests) != 2 || tests[1].Name != "test_one" || tests[1].Outcome != "failed" ||
		!strings.Contains(tests[1].Message, "2 == 4") || sent < 1<<20 || !strings.Contains(failing.SetupOutput, "installed doubler") {
		t.Fatalf("sent %d bytes, and got %s", sent, output.Stdout)
	}

	requests := task.requests.Load()
	fixed, sent := decodeResult(t, expect(t, task.attempt(fix, "--json").Run(t), 0))
	if fixed.Verdict != jobs.VerdictPassed || fixed.Report.Passed != 2 || sent > 1000 || task.requests.Load() != requests || fixed.SetupOutput != "" {
		t.Errorf("sent %d bytes, asked the index %d times, and got %+v", sent, task.requests.Load()-requests, fixed)
	}
	expect(t, task.attempt("").Run(t), exit.CodeFailure, "FAILED test_app::test_one", "1 passed, 1 failed")
	expect(t, task.attempt("no diff").Run(t), exit.CodeBadInput, "the patch does not apply")

	asOwner := strings.Replace(task.Vars["KILN_DATABASE_URL"], "//"+local.Role+"@", "//"+local.OwnerRole+"@", 1)
	dump, err := exec.CommandContext(t.Context(), "pg_dump", asOwner).CombinedOutput()
	if err != nil || !strings.Contains(string(dump), hex.EncodeToString([]byte("installed doubler"))) {
		t.Fatalf("the dump lacks the results: %v\n%.500s", err, dump)
	}
	for place, text := range map[string]string{"the database": string(dump), "the log": task.Stderr(), "the result": output.Stdout} {
		if strings.Contains(text, task.password) || strings.Contains(text, hex.EncodeToString([]byte(task.password))) {
			t.Errorf("the secret is in %s", place)
		}
	}
}

// BenchmarkAnAgentsNextAttempt measures what `kiln test` adds to the tests' own time once set-up is cached.
func BenchmarkAnAgentsNextAttempt(b *testing.B) {
	task := newAgentsTask(b)
	task.Command("tenant", "update", "default", "--network-allow", "127.0.0.0/8").Run(b)
	decodeResult(b, task.attempt("", "--json").Run(b))
	var own int64
	for b.Loop() {
		result, _ := decodeResult(b, task.attempt(fix, "--json").Run(b))
		own += result.Usage.WallMS
	}
	b.ReportMetric(float64(own)/float64(b.N), "tests-ms")
	b.ReportMetric(float64(b.Elapsed().Milliseconds()-own)/float64(b.N), "added-ms")
}
