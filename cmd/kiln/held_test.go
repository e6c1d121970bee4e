package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

func TestIdleSandboxesArePausedWhenMemoryIsShort(t *testing.T) {
	t.Parallel()
	disks := filepath.Join(kilntest.TempDir(t), "disks")
	stack := kilntest.Up(t, "--slots", "1", "--worker-memory-mb", "400", "--disk-dir", disks, "--egress-allow", "127.0.0.1")
	ctx, cancel := context.WithTimeout(t.Context(), kilntest.Timeout)
	defer cancel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "page") }))
	defer site.Close()
	if output := stack.Command("tenant", "update", "default", "--network-allow", strings.TrimPrefix(site.URL, "http://")).Run(t); output.Code != 0 {
		t.Fatal(output.Stderr)
	}
	api := stack.Client

	expect := func(id string, step jobs.Job, stdout string) {
		t.Helper()
		if result, err := api.Exec(ctx, id, step); err != nil || !result.Good() || result.Stdout != stdout {
			t.Fatalf("got %+v, %v; want %q", result, err, stdout)
		}
	}
	python := func(code string) jobs.Job { return jobs.Job{Language: "python", Code: jobs.Text(code)} }
	open := func(spec jobs.Job) string {
		spec.Limits = jobs.Limits{MemoryMB: 256, DiskMB: 64, WallSeconds: 120}
		opened, err := api.OpenSandbox(ctx, spec)
		if err != nil {
			t.Fatal(err)
		}
		expect(opened.ID, python("import os; large = os.urandom(1 << 20) * 160; open('file', 'w').write('kept')"), "")
		return opened.ID
	}
	paused := func(id string) bool {
		sandbox, err := api.Sandbox(ctx, id)
		return err == nil && sandbox.Paused
	}
	audited := func(id string, kind jobs.AuditKind) bool {
		trail, _ := api.Audit(ctx, id)
		return slices.ContainsFunc(trail, func(event jobs.AuditEvent) bool { return event.Kind == kind })
	}
	intact := python("print(len(large) >> 20, open('file').read())")

	first := open(jobs.Job{Network: &jobs.Network{Allow: []string{strings.TrimPrefix(site.URL, "http://")}}})
	expect(first, jobs.Job{Shell: "cd /tmp; mkfifo go; (read <go; sleep 0.3; curl -s --noproxy '' " + site.URL + " >page) &"}, "")
	second := open(jobs.Job{User: jobs.UserRoot, Writable: []string{"/"}})
	kilntest.Eventually(t, "the longest idle sandbox is paused", func() bool { return paused(first) })
	if paused(second) || len(kilntest.LeftIn(t, disks)) == 0 {
		t.Errorf("the second is paused: %t; on disk: %q", paused(second), kilntest.LeftIn(t, disks))
	}

	expect(first, intact, "160 kept\n")
	expect(first, jobs.Job{Shell: "echo >go"}, "")
	kilntest.Eventually(t, "a connection between steps is audited", func() bool { return audited(first, jobs.AuditEgressAllowed) })
	expect(first, jobs.Job{Shell: "until [ -s page ]; do sleep 0.1; done; cat page"}, "page")
	if !audited(first, jobs.AuditPaused) || !audited(first, jobs.AuditResumed) {
		t.Error("the audit trail lacks the pause")
	}

	kilntest.Eventually(t, "the other sandbox is paused", func() bool { return paused(second) })
	expect(second, intact, "160 kept\n")
	kilntest.Eventually(t, "the first is paused again", func() bool { return paused(first) })
	if result, err := api.CloseSandbox(ctx, first); err != nil || result.Status != jobs.StatusOK {
		t.Errorf("closing a paused sandbox gives %+v, %v", result, err)
	}
	if left := kilntest.LeftIn(t, disks); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
}
