package layertest

import (
	"archive/tar"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Busybox returns the entries of a small system with a shell. In CI it fails the test if the host has no static BusyBox, and otherwise skips it.
func Busybox(t testing.TB) []Entry {
	t.Helper()
	program, err := os.ReadFile("/bin/busybox")
	if err != nil || strings.Contains(string(program), "/lib64/ld-linux") {
		missing := t.Skip
		if os.Getenv("CI") != "" {
			missing = t.Fatal
		}
		missing("busybox-static is not installed: run `deploy/setup test`")
	}
	names, err := exec.CommandContext(t.Context(), "/bin/busybox", "--list").Output()
	if err != nil {
		t.Fatal(err)
	}
	entries := []Entry{
		Dir("bin", 0o755), Dir("etc", 0o755), Dir("home", 0o755), Dir("root", 0o700), Dir("run", 0o755), Dir("tmp", 0o1777),
		File("bin/busybox", string(program)).With(0o755), File("etc/passwd", "root:x:0:0:root:/root:/bin/sh\n"), File("etc/group", "root:x:0:\n"),
	}
	for name := range strings.FieldsSeq(string(names)) {
		if name != "busybox" {
			entries = append(entries, Link(tar.TypeSymlink, "bin/"+name, "busybox"))
		}
	}
	return entries
}
