package sandboxtest

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// liveBox is a long-lived sandbox with its live tunnel.
type liveBox struct {
	box
	live *sandbox.Live
}

func (s suite) liveSpec() sandbox.Spec {
	spec := s.spec()
	spec.LongLived, spec.Workload = true, sandbox.WorkloadTools
	return spec
}

func (s suite) startLive(t *testing.T, spec sandbox.Spec, proxy sandbox.Proxy) liveBox {
	t.Helper()
	b := s.startWith(t, spec)
	live, err := b.OpenLive(t.Context(), proxy)
	check(t, err)
	return liveBox{box: b, live: live}
}

func spawnOf(script string) wire.Spawn {
	command := bash(script)
	return wire.Spawn{Argv: command.Argv, Env: command.Env, Dir: command.Dir}
}

func (b liveBox) spawn(spawn wire.Spawn) (pid int) {
	b.t.Helper()
	process, err := b.live.Spawn(b.t.Context(), "", spawn)
	check(b.t, err)
	return process.PID
}

func (b liveBox) input(pid int, text string) {
	b.t.Helper()
	check(b.t, b.live.Input(b.t.Context(), pid, strings.NewReader(text), false))
}

// transcript is what an attachment gave.
type transcript struct {
	firstOffset    int64
	stdout, stderr string
	exit           *wire.Exit
}

// readUntil reads a process's output from offset until stdout has text in it, or to the end if text is empty.
func (b liveBox) readUntil(pid int, offset int64, text string) transcript {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), Scaled(time.Minute))
	defer cancel()
	attachment, err := b.live.Attach(ctx, pid, offset)
	check(b.t, err)
	defer attachment.Close()
	var stdout, stderr strings.Builder
	got := transcript{firstOffset: -1}
	for got.exit == nil && (text == "" || !strings.Contains(stdout.String(), text)) {
		output, err := attachment.Next()
		if err != nil {
			b.t.Fatalf("waiting for %q after %.500q and %.500q: %v", text, &stdout, &stderr, err)
		}
		if got.firstOffset < 0 {
			got.firstOffset = output.Offset
		}
		if output.Stream == sandbox.Stderr {
			stderr.Write(output.Data)
		} else {
			stdout.Write(output.Data)
		}
		got.exit = output.Exit
	}
	got.stdout, got.stderr = stdout.String(), stderr.String()
	if !strings.Contains(got.stdout, text) {
		b.t.Fatalf("process %d ended without printing %q: %+v, %+v", pid, text, got, got.exit)
	}
	return got
}

func (s suite) interrupt(t *testing.T) {
	b := s.startLive(t, s.liveSpec(), nil)
	interrupt := make(chan struct{})
	command := held("echo kept >file; setsid sleep 1000000 & echo running; sleep 1000000")
	command.Interrupt = interrupt
	stop := sync.OnceFunc(func() { close(interrupt) })
	command.Follow = func(sandbox.Stream, []byte) { stop() }
	if got := b.run(command); got.Limit != wire.LimitInterrupted || string(got.Stdout) != "running\n" {
		t.Errorf("an interrupted command: %s", summary(got))
	}
	b.expect(held("cat file; "+countSleepers.Argv[2]), "kept\n0")
}

// liveWallLimit has shells that would exit with 0 if their child died first.
func (s suite) liveWallLimit(t *testing.T) {
	b := s.startLive(t, s.liveSpec(), nil)
	for i := range 12 {
		shell := spawnOf("for i in {1.." + strconv.Itoa(i+1) + "}; do (:); done; sleep 1000000; :")
		shell.Wall = Scaled(100 * time.Millisecond)
		if exit := b.readUntil(b.spawn(shell), 0, "").exit; exit == nil || exit.Limit != wire.LimitWall {
			t.Fatalf("past the wall limit: %+v", exit)
		}
	}
}

func (s suite) liveProcesses(t *testing.T) {
	b, ctx := s.startLive(t, s.liveSpec(), nil), t.Context()
	echo := spawnOf("echo $$; cat; echo done >&2; exit 3")
	echo.Stdin = true
	echoing := b.spawn(echo)
	trapping := b.spawn(spawnOf("trap 'echo caught; exit 0' TERM; setsid sleep 1000000 & echo ready; wait"))
	b.readUntil(trapping, 0, "ready")

	// A step runs beside them, and its limit kills only what it started.
	step := held("sleep 1000000")
	step.Wall = Scaled(200 * time.Millisecond)
	if got := b.run(step); got.Limit != wire.LimitWall {
		t.Fatalf("a step beside live processes: %s", summary(got))
	}

	b.input(echoing, "one\n")
	seen := b.readUntil(echoing, 0, "one\n")
	if seen.stdout != strconv.Itoa(echoing)+"\none\n" {
		t.Errorf("process %d printed %q", echoing, seen.stdout)
	}
	big := noise(3*wire.ChunkBytes + 5)
	check(t, b.live.Input(ctx, echoing, bytes.NewReader(big), true))
	if rest := b.readUntil(echoing, int64(len(seen.stdout)), ""); rest.stdout != string(big) || rest.stderr != "done\n" || rest.exit.Code != 3 {
		t.Errorf("after attaching again: %d bytes, %q, %+v", len(rest.stdout), rest.stderr, rest.exit)
	}

	check(t, b.live.Signal(ctx, trapping, syscall.SIGTERM))
	b.readUntil(trapping, 0, "caught")
	b.expect(held(countSleepers.Argv[2]), "1")
	check(t, b.live.Signal(ctx, trapping, syscall.SIGKILL))
	b.expect(held(countSleepers.Argv[2]), "0")

	timed := spawnOf("cat; sleep 1000000")
	timed.Wall = Scaled(200 * time.Millisecond)
	if got := b.readUntil(b.spawn(timed), 0, ""); got.exit.Limit != wire.LimitWall || got.exit.Signal != int(syscall.SIGKILL) {
		t.Errorf("past its time: %+v", got.exit)
	}

	running := b.spawn(spawnOf("sleep 1000000"))
	listed, err := b.live.Processes(ctx)
	check(t, err)
	if len(listed) != 4 || listed[0].PID != echoing || listed[0].Exit == nil || listed[3].PID != running || listed[3].Exit != nil {
		t.Errorf("the list is %+v", listed)
	}
	_, missing := b.live.Spawn(ctx, "", wire.Spawn{Argv: []string{"/no/such/program"}, Dir: "/"})
	got := []syscall.Errno{
		errnoOf(t, missing), errnoOf(t, b.live.Signal(ctx, 1, syscall.SIGKILL)), errnoOf(t, b.live.Resize(ctx, running, wire.TerminalSize{})),
		errnoOf(t, b.live.Input(ctx, echoing, strings.NewReader("late"), false)), errnoOf(t, b.live.Input(ctx, running, strings.NewReader("closed"), false)),
	}
	if want := []syscall.Errno{syscall.ENOENT, syscall.ESRCH, syscall.ENOTTY, syscall.EPIPE, syscall.EPIPE}; !slices.Equal(got, want) {
		t.Errorf("wrong calls gave %v, want %v", got, want)
	}
}

func (s suite) liveOutput(t *testing.T) {
	b := s.startLive(t, s.liveSpec(), nil)
	const size = 4 * wire.KeptOutputBytes
	flood := b.spawn(spawnOf("head -c " + strconv.Itoa(size) + " /dev/zero"))
	if got := b.readUntil(flood, 0, ""); got.firstOffset != 0 || len(got.stdout) != size {
		t.Errorf("an attached reader got %d bytes from offset %d", len(got.stdout), got.firstOffset)
	}
	if got := b.readUntil(flood, 0, ""); len(got.stdout) < wire.KeptOutputBytes || got.firstOffset == 0 || got.firstOffset+int64(len(got.stdout)) != size {
		t.Errorf("a late reader got %d bytes from offset %d", len(got.stdout), got.firstOffset)
	}

	// A reader that leaves does not hold the process up.
	left := b.spawn(spawnOf("echo start; head -c " + strconv.Itoa(size) + " /dev/zero; touch finished"))
	b.readUntil(left, 0, "start")
	b.expect(held("until [ -e finished ]; do sleep 0.05; done"), "")
}

func (s suite) terminal(t *testing.T) {
	b := s.startLive(t, s.liveSpec(), nil)
	// Readline would write back the size that it has just read, and so could undo a resize.
	shell := spawnOf("exec bash --norc --noediting -i")
	shell.Terminal = &wire.TerminalSize{Rows: 24, Columns: 80}
	pid := b.spawn(shell)
	b.input(pid, "stty size; test -t 2 && echo t$((1+1))\n")
	b.readUntil(pid, 0, "24 80\r\nt2")
	check(t, b.live.Resize(t.Context(), pid, wire.TerminalSize{Rows: 50, Columns: 132}))
	b.input(pid, "stty size; bash -c 'echo s$((2+2)); exec sleep 1000000'\n")
	b.readUntil(pid, 0, "50 132\r\ns4")
	const controlC = "\x03"
	b.input(pid, controlC)
	b.expect(held(`while grep -qs 1000000 /proc/[0-9]*/cmdline --exclude=/proc/$$/cmdline -x -z; do sleep 0.05; done`), "")
	b.input(pid, "exit 7\n")
	if got := b.readUntil(pid, 0, ""); got.exit.Code != 7 {
		t.Errorf("the shell ended with %+v after %q", got.exit, got.stdout)
	}
}

func (s suite) oneCommandDiesForMemory(t *testing.T) {
	b := s.startLive(t, s.liveSpec(), nil)
	bystander := spawnOf("cat")
	bystander.Stdin = true
	pid := b.spawn(bystander)
	// It is bounded, and stays above the limit until it is killed.
	hog := `exec python3 -c "import time; held = [b'x' * (1 << 20) for _ in range(` + strconv.Itoa(memoryBytes>>20*3/2) + `)]; time.sleep(1000000)"`
	got := b.run(held("echo kept >file; " + hog))
	if got.Limit != wire.LimitMemory {
		t.Fatalf("past the limit: %s", summary(got))
	}
	if s.MemoryKillsAll {
		return
	}
	if exit := b.readUntil(b.spawn(spawnOf(hog)), 0, "").exit; exit.Signal != int(syscall.SIGKILL) {
		t.Errorf("a live process past the limit: %+v", exit)
	}
	b.expect(held("cat file"), "kept")
	b.input(pid, "alive\n")
	b.readUntil(pid, 0, "alive")
}
