package sandboxtest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/wire"
)

// endless gives zeros for ever.
type endless struct{}

func (endless) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}

func (s suite) liveFiles(t *testing.T) {
	b, ctx := s.startLive(t, s.liveSpec(), nil), t.Context()
	files := b.live.Files("")
	big := noise(diskBytes / 2)
	check(t, files.Upload(ctx, "/work/a/big", 0o640, bytes.NewReader(big)))
	moved, err := files.Move(ctx, "/work/a/big", "/work/b/c/moved")
	check(t, err)
	if string(moved.Name) != "moved" || moved.Mode != 0o640 || moved.Size != int64(len(big)) || moved.Owner != wire.JobUser {
		t.Errorf("the moved file is %+v", moved)
	}
	b.expect(held("ln -s b/c/moved link; cd a; seq -w "+strconv.Itoa(wire.ListPage+1)+" | xargs touch"), "")

	const offset = 5
	_, content, err := files.Download(ctx, "/work/link", offset)
	check(t, err)
	got, err := io.ReadAll(content)
	check(t, errors.Join(err, content.Close()))
	if !bytes.Equal(got, big[offset:]) {
		t.Errorf("%d bytes came back changed", len(got))
	}
	_, abandoned, err := files.Download(ctx, "/work/link", 0)
	check(t, err)
	check(t, abandoned.Close())

	link, err := files.Stat(ctx, "/work/link")
	check(t, err)
	if link.Mode.Type() != fs.ModeSymlink || string(link.Link) != "b/c/moved" {
		t.Errorf("the link is %+v", link)
	}
	page, more, err := files.List(ctx, "/work/a", "")
	check(t, err)
	rest, evenMore, err := files.List(ctx, "/work/a", string(page[len(page)-1].Name))
	check(t, err)
	if len(page) != wire.ListPage || !more || len(rest) != 1 || evenMore {
		t.Errorf("the pages have %d (more: %t) and %d (more: %t) files", len(page), more, len(rest), evenMore)
	}
	_, err = files.MakeDir(ctx, "/work/d/e")
	check(t, err)
	check(t, errors.Join(files.Remove(ctx, "/work/a"), files.Remove(ctx, "/work/b")))
	b.expect(held("find . -mindepth 1 | sort"), "./d\n./d/e\n./link")

	_, _, notDir := files.List(ctx, "/etc/passwd", "")
	_, _, dangling := files.Download(ctx, "/work/link", 0)
	errnos := []syscall.Errno{
		errnoOf(t, notDir), errnoOf(t, dangling), errnoOf(t, files.Remove(ctx, "/work/a")),
		errnoOf(t, files.Upload(ctx, "/work/d", 0o644, endless{})), errnoOf(t, files.Upload(ctx, "/work/huge", 0o644, endless{})),
	}
	if want := []syscall.Errno{syscall.ENOTDIR, syscall.ENOENT, syscall.ENOENT, syscall.EISDIR, syscall.ENOSPC}; !slices.Equal(errnos, want) {
		t.Errorf("wrong calls gave %v, want %v", errnos, want)
	}
	if _, err := b.live.Files("root").Stat(ctx, "/"); err == nil {
		t.Error("a sandbox without root let a call be made as root")
	}
}

// fetch gets a page from the server on port 8000 of the sandbox.
func (b liveBox) fetch(path string) string {
	b.t.Helper()
	conn, err := b.live.Dial(b.t.Context(), 8000)
	check(b.t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET "+path+" HTTP/1.0\r\n\r\n")
	check(b.t, err)
	answer, err := io.ReadAll(conn)
	check(b.t, err)
	_, body, _ := strings.Cut(string(answer), "\r\n\r\n")
	return body
}

func (b liveBox) serve() (pid int) {
	b.t.Helper()
	pid = b.spawn(spawnOf("exec python3 -u -m http.server --bind 127.0.0.1 8000"))
	b.readUntil(pid, 0, "Serving")
	return pid
}

func (s suite) portsAndBackgroundNetwork(t *testing.T) {
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "from outside") }))
	defer outside.Close()
	allow, err := egress.ParseAllowlist([]string{outside.Listener.Addr().String()})
	check(t, err)
	proxy := egress.NewProxy(egress.Config{Addresses: egress.AddressPolicy{Private: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}}, allow)
	b := s.startLive(t, s.liveSpec(), proxy.Serve)
	defer b.destroy()

	_, err = b.live.Dial(t.Context(), 8000)
	if got := errnoOf(t, err); got != syscall.ECONNREFUSED {
		t.Errorf("a port with no server: %v", got)
	}
	const curl = "curl -sS --proxy " + wire.ProxyAddress + " "
	b.readUntil(b.spawn(spawnOf(curl+outside.URL+" >page")), 0, "")
	b.serve()
	if got := b.fetch("/page"); got != "from outside" {
		t.Errorf("the sandbox's server gave %q", got)
	}
	b.expect(held(curl+"--proxytunnel http://localhost:8000/page"), "from outside")
}

func (s suite) checkpoint(t *testing.T) {
	spec := s.liveSpec()
	b, dir := s.startLive(t, spec, nil), t.TempDir()
	if !b.CanCheckpoint() {
		if err := b.Checkpoint(t.Context(), dir); !errors.Is(err, errors.ErrUnsupported) || !b.Alive() {
			t.Errorf("a backend without checkpoints gave %v", err)
		}
		return
	}
	counter := spawnOf(`n=0; while read; do echo "count $((++n)) $(head -c 8 /dev/urandom | od -An -tx8)."; done`)
	counter.Stdin = true
	pid := b.spawn(counter)
	b.input(pid, "\n")
	before := b.readUntil(pid, 0, ".")
	b.serve()
	b.expect(held("echo saved >page"), "")
	// This attachment stays open across the checkpoint.
	attachment, err := b.live.Attach(t.Context(), pid, -1)
	check(t, err)
	defer attachment.Close()

	check(t, b.Checkpoint(t.Context(), dir))
	b.expect(held("echo later >page"), "")
	b.input(pid, "\n")
	output, err := attachment.Next()
	check(t, err)
	seen := []string{string(output.Data)}
	b.destroy()

	spec.Checkpoint = dir
	for range 2 {
		fork := s.startLive(t, spec, nil)
		if got := fork.fetch("/page"); got != "saved\n" {
			t.Errorf("a fork's server gave %q", got)
		}
		fork.input(pid, "\n")
		line := fork.readUntil(pid, int64(len(before.stdout)), ".").stdout
		if !strings.HasPrefix(line, "count 2 ") || slices.Contains(seen, line) {
			t.Errorf("a fork printed %q, after %q", line, seen)
		}
		seen = append(seen, line)
		fork.expect(held("echo changed >page"), "")
		fork.destroy()
	}
	if _, err := sandbox.Start(t.Context(), s.Backend, sandbox.Spec{Checkpoint: t.TempDir()}); err == nil {
		t.Error("an empty checkpoint was started")
	}
}
