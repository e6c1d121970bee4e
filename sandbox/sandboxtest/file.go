package sandboxtest

import (
	"bytes"
	"errors"
	"syscall"
	"testing"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

func errnoOf(t *testing.T, err error) syscall.Errno {
	t.Helper()
	refused, ok := errors.AsType[*sandbox.RefusedError](err)
	if !ok {
		t.Errorf("got %v, want a refusal", err)
		return 0
	}
	return refused.Errno
}

func (s suite) oneFile(t *testing.T) {
	b := s.start(t)
	b.expect(bash(`mkdir -p pkg/a /tmp/far/near; echo 1 >pkg/a/f; echo a long line >script; chmod 750 script; ln script twin
		echo kept >locked; chmod 444 locked; touch hidden; chmod 0 hidden; mkfifo fifo
		ln -s script link; ln -s /tmp/far/near dir; ln -s made dangling; ln -s loop loop; ln -s /proc/self/comm agent`), "")

	big := noise(2*wire.ChunkBytes + 1)
	for path, data := range map[string][]byte{
		"/work/link": []byte("new\n"), "/work/dir/../up": []byte("up\n"), "/work/dangling": []byte("made\n"),
		"/work/x/y/big": big, "/work/empty": nil, "/dev/null": nil,
	} {
		if err := b.WriteFile(t.Context(), path, 0o644, data); err != nil {
			t.Errorf("write %s: %v", path, err)
		}
		if got, err := b.ReadFile(t.Context(), path, int64(len(data))); err != nil || !bytes.Equal(got, data) {
			t.Errorf("read %s: %.20q, %v", path, got, err)
		}
	}
	b.expect(bash("cat twin /tmp/far/up made; readlink link; stat -c '%a %U' script x/y x/y/big"), "new\nup\nmade\nscript\n750 sandbox\n755 sandbox\n644 sandbox")
	for _, path := range []string{"/etc/os-release", "/proc/meminfo"} {
		if got, err := b.ReadFile(t.Context(), path, 1<<20); err != nil || len(got) == 0 {
			t.Errorf("read %s: %q, %v", path, got, err)
		}
	}

	for path, want := range map[string]syscall.Errno{
		"/work/pkg": syscall.EISDIR, "/work/absent/dir/": syscall.EISDIR, "/work/script/x": syscall.ENOTDIR,
		"/work/locked": syscall.EACCES, wire.SupportDir + "/x": syscall.EACCES, "/work/agent": syscall.EACCES, "/usr/new": syscall.EROFS,
		"/work/loop": syscall.ELOOP, "/work/fifo": wire.ErrnoSpecialFile, "/dev/zero": wire.ErrnoSpecialFile,
	} {
		if got := errnoOf(t, b.WriteFile(t.Context(), path, 0o644, big)); got != want {
			t.Errorf("write %s: %v, want %v", path, got, want)
		}
	}
	for path, want := range map[string]syscall.Errno{
		"/work/pkg": syscall.EISDIR, "/work/absent/x": syscall.ENOENT, "/work/script/": syscall.ENOTDIR, "/work/hidden": syscall.EACCES,
		"/work/fifo": wire.ErrnoSpecialFile, "/dev/zero": wire.ErrnoSpecialFile, "/work/x/y/big": syscall.EFBIG, "/proc/meminfo": syscall.EFBIG,
	} {
		_, err := b.ReadFile(t.Context(), path, 10)
		if got := errnoOf(t, err); got != want {
			t.Errorf("read %s: %v, want %v", path, got, want)
		}
	}
	// These would be the agent's own streams.
	for _, path := range []string{"/dev/stdout", "/proc/self/fd/0"} {
		if err := b.WriteFile(t.Context(), path, 0o644, big); err != nil {
			_ = errnoOf(t, err) // Any refusal will do.
		}
	}
	if got := errnoOf(t, b.WriteFile(t.Context(), "/tmp/huge", 0o644, make([]byte, diskBytes+1))); got != syscall.ENOSPC {
		t.Errorf("past the disk size: %v", got)
	}
	b.expect(bash("cat pkg/a/f locked; test ! -e absent"), "1\nkept")
}

func (s suite) mergeTree(t *testing.T) {
	b := s.start(t)
	b.expect(bash("mkdir -p pkg/a; echo 1 >pkg/a/f; echo old >file"), "")
	tree := sandbox.TreeOf([]sandbox.File{{Path: "file", Mode: 0o644, Data: []byte("new\n")}, {Path: "pkg", Mode: 0o644}})
	_ = errnoOf(t, b.MergeTree(t.Context(), wire.WorkDir, tree)) // Any refusal will do.
	b.expect(bash("cat file pkg/a/f"), "new\n1")
}
