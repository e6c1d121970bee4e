// Package kilntest runs the real kiln programs for end-to-end tests: it builds
// them, starts commands and whole stacks, and finds what a sandbox left behind.
package kilntest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/sandboxtest"
)

// Timeout bounds every wait. It is reached only when a test fails.
var Timeout = sandboxtest.Scaled(3 * time.Minute)

// Binary returns the path of a kiln with kiln-agent beside it: $KILN_TEST_BINARY, or one built from this tree.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("KILN_TEST_BINARY"); path != "" {
		return path
	}
	dir, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "kiln")
}

// build keeps the programs in one place for each tree, so that all test packages share one link.
var build = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "kilntest", fmt.Sprintf("%.8x", sha256.Sum256(module)))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", dir+"/", "./cmd/kiln", "./cmd/kiln-agent")
	cmd.Dir, cmd.Env = filepath.Dir(strings.TrimSpace(string(module))), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build kiln: %w\n%s", err, output)
	}
	return dir, nil
})

// Eventually waits until condition is true.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// TempDir is short enough for Unix sockets, and open to the user that Postgres runs as.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := makeTempDir()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

func makeTempDir() (string, error) {
	dir, err := os.MkdirTemp("", "kilntest")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}
