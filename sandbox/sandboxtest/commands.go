package sandboxtest

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func (s suite) streams(t *testing.T) {
	b := s.start(t)
	input := noise(3*wire.ChunkBytes + 17)

	echo := bash("cat /dev/stdin >/dev/stdout; printf 'e\\0' >/dev/stderr; printf r >" + wire.ReplyPath)
	echo.Stdin = input
	var followed []byte
	echo.Follow = func(stream sandbox.Stream, data []byte) {
		if stream == sandbox.Stdout {
			followed = append(followed, data...)
		}
	}
	got := b.run(echo)
	if !bytes.Equal(got.Stdout, input) || !bytes.Equal(followed, input) || string(got.Stderr) != "e\x00" || string(got.Reply) != "r" {
		t.Errorf("bytes were changed on their way: %s", summary(got))
	}

	unread := bash("echo early")
	unread.Stdin = input
	b.expect(unread, "early")
	b.expect(bash("wc -c"), "0")

	sized := python("import os; print(len(os.read(0, os.fstat(0).st_size)))")
	sized.Stdin = input
	b.expect(sized, strconv.Itoa(len(input)))

	// Too large to be a file.
	unread.Stdin = make([]byte, memoryBytes/8)
	b.expect(unread, "early")
	counted := bash("[ -p /dev/stdin ] && wc -c </dev/stdin")
	counted.Stdin = unread.Stdin
	b.expect(counted, strconv.Itoa(memoryBytes/8))
}

func (s suite) exits(t *testing.T) {
	b := s.start(t)
	if err := b.Ping(t.Context()); err != nil {
		t.Fatalf("a waiting sandbox would be taken for dead: %v", err)
	}
	if got := b.run(bash("exit 137")); got.Code != 137 || got.Signal != 0 || got.Limit != "" {
		t.Errorf("exit 137: %s", summary(got))
	}
	if got := b.run(bash("kill -KILL $$")); got.Signal != syscall.SIGKILL || got.Limit != "" {
		t.Errorf("a job's own SIGKILL: %s", summary(got))
	}
	b.expect(bash(wire.AgentPath+" -probe"), "ok")
	missing := bash("")
	missing.Argv = []string{"no-such-program"}
	if got := b.run(missing); got.StartError == "" {
		t.Errorf("a missing program: %s", summary(got))
	}

	// The child holds the pipes for longer than the command may run.
	const daemon = "setsid sleep 1000000 & until [ $(cat /proc/$!/comm) = sleep ]; do :; done; echo started"
	b.expect(bash(daemon), "started")
	b.expect(countSleepers, "0")

	kept := bash(daemon)
	kept.KeepOthers = true
	b.expect(kept, "started")
	b.expect(countSleepers, "1")
}

func (s suite) files(t *testing.T) {
	b := s.start(t)
	big := noise(2*wire.ChunkBytes + 1)
	b.put(
		sandbox.File{Path: "deep/er/big.bin", Mode: 0o644, Data: big},
		sandbox.File{Path: "run.sh", Mode: 0o755, Data: []byte("#!/bin/sh\necho ran")},
		sandbox.File{Path: "link", Mode: fs.ModeSymlink, Link: "/etc"},
	)
	b.expect(bash("./run.sh; stat -c %U deep deep/er/big.bin; mkfifo fifo.bin; ln -s /etc/passwd passwd.bin; echo >small.bin"), "ran\nsandbox\nsandbox")

	get := func(maxBytes int64) ([]string, bool) {
		t.Helper()
		files, truncated, err := b.Get(t.Context(), sandbox.Selection{
			Dir: wire.WorkDir, Globs: []string{"**/*.bin", "link/passwd"}, MaxBytes: maxBytes, MaxFiles: 10,
		})
		if err != nil {
			t.Fatal(err)
		}
		var paths []string
		for _, file := range files {
			paths = append(paths, file.Path)
			if file.Path == "deep/er/big.bin" && !bytes.Equal(file.Data, big) {
				t.Error("the file came back changed")
			}
		}
		return paths, truncated
	}
	if paths, truncated := get(1 << 20); truncated || !slices.Equal(paths, []string{"deep/er/big.bin", "small.bin"}) {
		t.Errorf("got %q (truncated: %t), want the regular files alone", paths, truncated)
	}
	if paths, truncated := get(100); !truncated || !slices.Equal(paths, []string{"small.bin"}) {
		t.Errorf("under a cap, got %q (truncated: %t)", paths, truncated)
	}

	b.expect(bash("ln -s /tmp out"), "")
	for name, file := range map[string]sandbox.File{
		"through a link":     {Path: "out/escaped", Mode: 0o644},
		"past the disk size": {Path: "huge", Mode: 0o644, Data: make([]byte, diskBytes)},
	} {
		if _, refused := errors.AsType[*sandbox.RefusedError](b.Put(t.Context(), wire.WorkDir, []sandbox.File{file})); !refused {
			t.Errorf("a file %s was not refused", name)
		}
	}
	b.expect(bash("ls /tmp"), "")
}

func (s suite) reset(t *testing.T) {
	b := s.start(t)
	b.put(sandbox.File{Path: "dir/input", Mode: 0o644, Data: []byte("one")})
	if err := b.Mark(t.Context()); err != nil {
		t.Fatal(err)
	}
	list := bash("find /work /tmp /dev/shm $HOME -mindepth 1 | sort")

	b.expect(bash("mkdir -p a/b; touch a/b/c dir/new /tmp/t /dev/shm/s $HOME/.h"), "")
	if wiped, err := b.Reset(t.Context()); wiped || err != nil {
		t.Fatalf("after files were added, Reset = %t, %v", wiped, err)
	}
	b.expect(list, "/work/dir\n/work/dir/input")

	b.expect(bash("printf two >dir/input"), "")
	if wiped, err := b.Reset(t.Context()); !wiped || err != nil {
		t.Fatalf("after a file was changed, Reset = %t, %v", wiped, err)
	}
	b.expect(list, "")
}

func (s suite) cancel(t *testing.T) {
	b := s.start(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	command := bash("echo running; sleep 1000000")
	command.Follow = func(sandbox.Stream, []byte) { cancel() }
	got, err := b.Run(ctx, command)
	if !errors.Is(err, context.Canceled) || string(got.Stdout) != "running\n" || b.Alive() {
		t.Errorf("error %v, alive %t, %s", err, b.Alive(), summary(got))
	}
}
