package main

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/docker/dockertest"
	"example.com/kiln/sandbox/sandboxtest"
)

// agentBackend is a backend, and what an agent can expect of it.
type agentBackend struct {
	name string
	// flags prepares the backend, and returns its flags for `kiln up`.
	flags func(t *testing.T) []string
	// root says that it offers root and a disk, and processes that its snapshots keep them.
	root, processes bool
}

var agentBackends = []agentBackend{
	{name: "gvisor", root: true, processes: true, flags: func(*testing.T) []string { return nil }},
	{name: "container", flags: func(*testing.T) []string { return nil }},
	{name: "docker", flags: func(t *testing.T) []string {
		return []string{"--docker-host", dockertest.StartFor(t).Host}
	}},
	{name: "firecracker", root: true, flags: func(t *testing.T) []string {
		if _, err := exec.LookPath("firecracker"); err != nil {
			t.Skip("firecracker is not in PATH; `make test-vm` runs this")
		}
		return []string{"--firecracker-start-timeout", sandboxtest.Scaled(30 * time.Second).String()}
	}},
}

// TestAnAgentsWork plays an agent that repairs a repository, on every backend.
func TestAnAgentsWork(t *testing.T) {
	t.Parallel()
	for _, backend := range agentBackends {
		t.Run(backend.name, func(t *testing.T) {
			stack := kilntest.Up(t, append(backend.flags(t), "--backend", backend.name, "--slots", "2", "--egress-allow", "127.0.0.1")...)
			stdoutOf(t, stack.Command("tenant", "update", "default", "--network-allow", "127.0.0.1"))
			t.Run("repair", func(t *testing.T) { repair(t, stack, backend) })
			for name, test := range liveTests {
				t.Run(name, func(t *testing.T) { test(openMachine(t, stack, liveTestSandbox)) })
			}
		})
	}
}

const (
	hangingModule = "def halve(n):\n    while True: pass\n"
	moduleTest    = "import halving\n\ndef test_halve():\n    print('halving', flush=True)\n    assert halving.halve(8) == 4\n"
	// halvingPatch takes the divisor, of which only 2 is right.
	halvingPatch = "--- a/halving.py\n+++ b/halving.py\n@@ -1,2 +1,2 @@\n def halve(n):\n-    while True: pass\n+    return n / %d\n"
	runTests     = "python3 -m pytest -qs -p no:cacheprovider"
)

func repair(t *testing.T, stack *kilntest.Stack, backend agentBackend) {
	spec := jobs.Job{
		Files:       map[string]jobs.Content{"halving.py": *jobs.Text(hangingModule), "test_halving.py": *jobs.Text(moduleTest)},
		Network:     &jobs.Network{Allow: []string{"127.0.0.1"}},
		Limits:      jobs.Limits{MemoryMB: 512, DiskMB: 256},
		IdleSeconds: 3600,
	}
	checks := []string{"git apply fix.diff", runTests}
	if backend.root {
		spec.User, spec.Writable = jobs.UserRoot, []string{"/"}
		checks = append([]string{"greet"}, checks...)
	}
	m := openMachine(t, stack, spec)
	if backend.root {
		m.installGreet()
	}
	m.read(m.start("python3 -um http.server 8000 --bind 127.0.0.1", jobs.ProcessSpec{}), "", "Serving")
	m.expectPage("/halving.py", hangingModule)

	expires, err := m.kiln.SetSandboxLifetime(m.ctx, m.id, 20*time.Hour)
	if err != nil || time.Until(expires) < 19*time.Hour {
		t.Errorf("its life was extended until %s: %v", expires, err)
	}
	m.interrupt(runTests, "halving")
	m.expectPage("/test_halving.py", moduleTest)

	snapshot, err := m.kiln.TakeSnapshot(m.ctx, m.id, jobs.SnapshotRequest{})
	m.check(err)
	if snapshot.Processes != backend.processes {
		t.Errorf("the snapshot is %+v", snapshot)
	}
	if backend.processes {
		checks = append([]string{"curl -sf http://127.0.0.1:8000/fix.diff"}, checks...)
	}
	m.tryPatches(fromSnapshot(snapshot.ID, strings.Join(checks, " && ")))
	m.expectPage("/halving.py", hangingModule)
}

func (m *machine) installGreet() {
	mirror, _ := serveDebianMirror(m.t)
	result, err := m.kiln.Exec(m.ctx, m.id, shellStep(`set -e; echo "deb [trusted=yes] `+mirror+` ./" >/etc/apt/mirror.list
		apt() { no_proxy= apt-get -qy -oDir::Etc::SourceList=/etc/apt/mirror.list -oDir::Etc::SourceParts=- "$@" >&2; }
		apt update; apt install greet; sudo -u greeter greet`))
	if err != nil || result.Stdout != "hello from greeter\n" {
		m.t.Fatalf("installing a package came to %+v, %v", result.Execution, err)
	}
}

func (m *machine) expectPage(target, want string) {
	m.t.Helper()
	request, err := m.kiln.PortRequest(m.ctx, m.id, 8000, http.MethodGet, target, nil)
	m.check(err)
	response, err := plainHTTP.Do(request)
	m.check(err)
	defer response.Body.Close()
	if page, err := io.ReadAll(response.Body); err != nil || string(page) != want {
		m.t.Errorf("%s gives %s with %q, %v", target, response.Status, page, err)
	}
}

// interrupt runs a step that hangs, and cancels it once it has printed a text.
func (m *machine) interrupt(line, text string) {
	step, err := m.kiln.StartStep(m.ctx, m.id, shellStep(line))
	m.check(err)
	printed := ""
	for event, err := range m.kiln.Events(m.ctx, step.ID) {
		m.check(err)
		printed += event.Text
		if strings.Contains(printed, text) {
			break
		}
	}
	_, err = m.kiln.Cancel(m.ctx, step.ID)
	m.check(err)
	if result, err := m.kiln.Wait(m.ctx, step.ID); err != nil || result.Status != jobs.StatusCancelled || !strings.Contains(result.Stdout, text) {
		m.t.Fatalf("the interrupted step came to %+v, %v", result.Execution, err)
	}
	if left := m.run("grep -las 'py[t]est' /proc/[0-9]*/cmdline"); left != "" {
		m.t.Errorf("it lives on as %s", left)
	}
}

// tryPatches runs a job for each of ten patches, of which every third is right.
func (m *machine) tryPatches(job jobs.Job) {
	const patches = 10
	batch := jobs.Batch{Defaults: &job}
	for i := range patches {
		batch.Jobs = append(batch.Jobs, jobs.Job{Files: map[string]jobs.Content{"fix.diff": {Data: fmt.Appendf(nil, halvingPatch, 2+i%3)}}})
	}
	submitted, err := m.kiln.SubmitBatch(m.ctx, batch)
	m.check(err)
	tried := 0
	for finished, err := range m.kiln.Results(m.ctx, submitted.ID) {
		m.check(err)
		status, summary := jobs.StatusRuntimeError, "1 failed"
		if tried%3 == 0 {
			status, summary = jobs.StatusOK, "1 passed"
		}
		if got := finished.Result; got.Status != status || !strings.Contains(got.Stdout, summary) {
			m.t.Errorf("patch %d came to %+v", tried, got.Execution)
		}
		tried++
	}
	if tried != patches {
		m.t.Errorf("%d patches were tried", tried)
	}
}
