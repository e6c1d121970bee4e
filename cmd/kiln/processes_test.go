package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

// machine is a held sandbox of a running stack.
type machine struct {
	t     *testing.T
	ctx   context.Context
	stack *kilntest.Stack
	kiln  *client.Client
	id    string
}

func openMachine(t *testing.T, stack *kilntest.Stack, job jobs.Job) *machine {
	ctx, cancel := context.WithTimeout(t.Context(), kilntest.Timeout)
	t.Cleanup(cancel)
	m := &machine{t: t, ctx: ctx, stack: stack, kiln: stack.Client}
	opened, err := m.kiln.OpenSandbox(ctx, job)
	m.check(err)
	m.id = opened.ID
	t.Cleanup(func() { _, _ = m.kiln.CloseSandbox(context.Background(), m.id) })
	return m
}

func (m *machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// refused checks that err is a problem with that status and errno.
func (m *machine) refused(err error, status int, errno string) {
	m.t.Helper()
	if problem, ok := errors.AsType[*jobs.Problem](err); !ok || problem.Status != status || problem.Errno != errno {
		m.t.Errorf("want %d %s, got %#v", status, errno, err)
	}
}

func (m *machine) start(line string, spec jobs.ProcessSpec) int {
	m.t.Helper()
	spec.Command = []string{"bash", "-c", line}
	process, err := m.kiln.StartProcess(m.ctx, m.id, spec)
	m.check(err)
	return process.PID
}

// seenEvents is what a reader of a process's events has seen.
type seenEvents struct {
	stdout, stderr, cursor string
	dropped                int64
	process                jobs.Process
}

// read follows a process from cursor until its stdout has until, or with "" to its end.
func (m *machine) read(pid int, cursor, until string) (r seenEvents) {
	m.t.Helper()
	for event, err := range m.kiln.ProcessEvents(m.ctx, m.id, pid, cursor) {
		m.check(err)
		r.cursor, r.dropped = event.Cursor, r.dropped+event.DroppedBytes
		switch event.Type {
		case jobs.EventStdout:
			r.stdout += string(event.Bytes())
		case jobs.EventStderr:
			r.stderr += string(event.Bytes())
		case jobs.EventDone:
			r.process = *event.Process
		}
		if until != "" && strings.Contains(r.stdout, until) {
			return r
		}
	}
	if until != "" {
		m.t.Fatalf("the process ended without printing %q: %+v", until, r)
	}
	return r
}

func (m *machine) run(line string) string {
	m.t.Helper()
	r := m.read(m.start(line, jobs.ProcessSpec{}), "", "")
	return r.stdout + r.stderr
}

func (m *machine) audited(kind jobs.AuditKind) (details []string) {
	events, err := m.kiln.Audit(m.ctx, m.id)
	m.check(err)
	for _, event := range events {
		if event.Kind == kind {
			details = append(details, fmt.Sprint(event.Detail))
		}
	}
	return details
}

// TestAnAgentsWork runs each of the liveTests in a liveTestSandbox.
var (
	liveTests = map[string]func(*machine){
		"processes": testProcesses, "resuming": testResuming, "files": testFiles, "ports": testPorts, "shell": testShell,
	}
	liveTestSandbox = jobs.Job{Secrets: map[string]string{"KEY": "hunter2"}, Limits: jobs.Limits{DiskMB: 32}}
)

func testProcesses(m *machine) {
	t, ctx, kiln := m.t, m.ctx, m.kiln
	cat := m.start(`echo "$A $KEY $PWD" >&2; cat; exit 3 # hunter2`, jobs.ProcessSpec{Stdin: true, Env: map[string]string{"A": "a"}, Workdir: "~"})
	terminal := m.start(`trap 'stty size' WINCH; stty size; while :; do sleep 0.05; done`, jobs.ProcessSpec{Terminal: &jobs.TerminalSize{Rows: 10, Columns: 20}})
	if step, err := kiln.Exec(ctx, m.id, shellStep(fmt.Sprint("kill -0 ", cat, " ", terminal))); err != nil || step.Status != jobs.StatusOK {
		t.Errorf("a step beside them: %+v, %v", step, err)
	}

	input := strings.Repeat("é\xff", jobs.MaxInputBytes/2)
	m.check(kiln.WriteStdin(ctx, m.id, cat, []byte(input)))
	m.check(kiln.CloseStdin(ctx, m.id, cat))
	if r := m.read(cat, "", ""); r.stdout != input || r.stderr != "a *** /home/sandbox\n" || *r.process.ExitCode != 3 || r.process.Status != jobs.StatusRuntimeError {
		t.Errorf("cat gave %d bytes, %q and %+v", len(r.stdout), r.stderr, r.process)
	}
	m.refused(kiln.WriteStdin(ctx, m.id, cat, []byte("late")), http.StatusConflict, "EPIPE")

	m.read(terminal, "", "10 20")
	m.check(kiln.ResizeTerminal(ctx, m.id, terminal, jobs.TerminalSize{Rows: 30, Columns: 40}))
	m.read(terminal, "", "30 40")
	m.refused(kiln.SignalProcess(ctx, m.id, terminal, "SIGFROB"), http.StatusBadRequest, "")
	m.check(kiln.SignalProcess(ctx, m.id, terminal, "SIGTERM"))
	if process, err := kiln.WaitForProcess(ctx, m.id, terminal); err != nil || process.Signal != "SIGTERM" {
		t.Errorf("after a signal: %+v, %v", process, err)
	}
	if r := m.read(m.start("sleep 600", jobs.ProcessSpec{WallSeconds: 0.1}), "", ""); r.process.Status != jobs.StatusTimeout {
		t.Errorf("past its time limit: %+v", r)
	}

	for range 2 {
		_, err := kiln.StartProcess(ctx, m.id, jobs.ProcessSpec{Command: []string{"true"}}, client.WithIdempotencyKey("once"))
		m.check(err)
	}
	_, err := kiln.StartProcess(ctx, m.id, jobs.ProcessSpec{Command: []string{"false"}}, client.WithIdempotencyKey("once"))
	m.refused(err, http.StatusConflict, "")
	_, err = kiln.StartProcess(ctx, m.id, jobs.ProcessSpec{Command: []string{"true"}, User: "root"})
	m.refused(err, http.StatusBadRequest, "")
	_, err = kiln.StartProcess(ctx, m.id, jobs.ProcessSpec{Command: []string{"/nonexistent"}})
	m.refused(err, http.StatusConflict, "ENOENT")
	m.refused(kiln.SignalProcess(ctx, m.id, 1, "SIGKILL"), http.StatusNotFound, "ESRCH")
	if processes, err := kiln.Processes(ctx, m.id); err != nil || len(processes) != 4 || !strings.HasSuffix(processes[0].Command[2], "# ***") {
		t.Errorf("the list is %+v, %v", processes, err)
	}
	commands := slices.DeleteFunc(m.audited(jobs.AuditCommand), func(detail string) bool { return !strings.Contains(detail, "purpose:process") })
	if len(commands) != 5 || !strings.Contains(commands[0], "exit 3 # ***") {
		t.Errorf("the audit log has %q", commands)
	}

	var last error
	for event, err := range kiln.ProcessEvents(ctx, m.id, m.start("sleep 600", jobs.ProcessSpec{}), "") {
		last = err
		if event.Type == jobs.EventState {
			_, err := kiln.CloseSandbox(ctx, m.id)
			m.check(err)
		}
	}
	m.refused(last, http.StatusGone, "")
}

func testResuming(m *machine) {
	t := m.t
	pid := m.start(`printf 'one hun'; read; printf 'ter2 two'; read; head -c 3000000 /dev/zero; echo end`, jobs.ProcessSpec{Stdin: true})
	first := m.read(pid, "", "one ")
	m.check(m.kiln.WriteStdin(m.ctx, m.id, pid, []byte("\n")))
	second := m.read(pid, first.cursor, "two")
	if first.stdout+second.stdout != "one *** two" {
		t.Errorf("across two connections, stdout is %q and %q", first.stdout, second.stdout)
	}
	soFar := ""
	for event, err := range m.kiln.ProcessEventsSoFar(m.ctx, m.id, pid, "") {
		m.check(err)
		soFar += event.Text
	}
	if soFar != "one *** two" {
		t.Errorf("so far, stdout is %q", soFar)
	}

	m.check(m.kiln.WriteStdin(m.ctx, m.id, pid, []byte("\n")))
	kilntest.Eventually(t, "the process ends with no reader", func() bool {
		process, err := m.kiln.Process(m.ctx, m.id, pid)
		m.check(err)
		return process.State == jobs.StateDone
	})
	if late := m.read(pid, second.cursor, ""); late.dropped == 0 || late.dropped+int64(len(late.stdout)) != 3000004 {
		t.Errorf("a late reader is told of %d dropped bytes, and gets %d", late.dropped, len(late.stdout))
	}
	if all := m.read(m.start("head -c 3000000 /dev/zero", jobs.ProcessSpec{}), "", ""); all.dropped != 0 || len(all.stdout) != 3000000 {
		t.Errorf("a prompt reader is told of %d dropped bytes, and gets %d", all.dropped, len(all.stdout))
	}
}
