package sandboxtest

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/kiln/sandbox/agent"
	"example.com/kiln/sandbox/wire"
)

func (s suite) timeLimits(t *testing.T) {
	b := s.start(t)
	sleeper := bash("trap '' TERM; sleep 1000000")
	sleeper.Wall = Scaled(time.Second)
	if got := b.run(sleeper); got.Limit != wire.LimitWall || got.Wall < sleeper.Wall {
		t.Errorf("past the wall limit, after %v: %s", got.Wall, summary(got))
	}

	// No one process reaches the limit.
	spinners := bash("while :; do (for ((i = 0; i < 10000; i++)); do :; done); done")
	spinners.CPU = Scaled(300 * time.Millisecond)
	if got := b.run(spinners); got.Limit != wire.LimitCPU || got.CPU < spinners.CPU {
		t.Errorf("past the CPU limit, after %v: %s", got.CPU, summary(got))
	}

	idler := bash("sleep " + strconv.Itoa(int(Scaled(time.Second).Seconds())))
	idler.CPU = Scaled(700 * time.Millisecond)
	b.expect(idler, "")
}

func (s suite) outputLimit(t *testing.T) {
	b := s.start(t)
	const limit = 100_000
	for script, want := range map[string]wire.Limit{
		"head -c 100000 /dev/zero; head -c 100000 /dev/zero >&2": "",
		"head -c 100001 /dev/zero":                               wire.LimitOutput,
		"yes":                                                    wire.LimitOutput,
	} {
		command := bash(script)
		command.OutputBytes = limit
		if got := b.run(command); got.Limit != want || len(got.Stdout) != limit || got.Truncated != (want != "") {
			t.Errorf("%s: kept %d bytes, limit %q, truncated %t", script, len(got.Stdout), got.Limit, got.Truncated)
		}
	}
}

func (s suite) pidLimit(t *testing.T) {
	b := s.start(t)
	// Bounded, so that it is harmless if the limit is not there.
	counted := b.output(python(`
import os, time
processes = 1
try:
    while processes < ` + strconv.Itoa(2*pids) + `:
        if os.fork() == 0:
            time.sleep(1000000)
        processes += 1
except BlockingIOError:
    pass
print(processes)
`))
	allowed, err := strconv.Atoi(counted)
	check(t, err)
	// gVisor counts the agent's threads as root's, and the agent may have started more since it set the limit.
	if allowed != pids && (!s.asRoot || allowed < pids-agent.Threads || allowed > pids) {
		t.Fatalf("the kernel allowed %s processes, want %d", counted, pids)
	}

	loop := bash("f() { f | f & }; f 2>/dev/null; while :; do :; done")
	loop.Wall = Scaled(time.Second)
	if got := b.run(loop); got.Crashed || got.Limit == wire.LimitMemory {
		t.Fatalf("a fork loop: %s", summary(got))
	}
	b.expect(bash("echo still here"), "still here")
}

func (s suite) memoryLimit(t *testing.T) {
	hold := func(mebibytes int) string {
		return "print('before', flush=True); held = [b'x' * (1 << 20) for _ in range(" + strconv.Itoa(mebibytes) + ")]"
	}
	const limit = memoryBytes >> 20
	b := s.start(t)
	b.expect(python("import mmap; m = mmap.mmap(-1, 4 << 30, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x4000); m[0] = 1"), "")
	if got := b.run(python(hold(limit - 20))); !got.Succeeded() || got.PeakMemoryBytes < (limit-20)<<20 {
		t.Errorf("within the limit, at a peak of %d: %s", got.PeakMemoryBytes, summary(got))
	}
	b.destroy()

	// These are bounded too. In the second, the main process itself would end well.
	for _, command := range []string{`exec python3 -c "` + hold(limit+24) + `"`, `python3 -c "` + hold(2*limit) + `"; true`} {
		b = s.start(t)
		if got := b.run(bash(command)); got.Limit != wire.LimitMemory || !strings.HasPrefix(string(got.Stdout), "before\n") {
			t.Errorf("past the limit: %s", summary(got))
		}
		b.destroy()
	}
}
