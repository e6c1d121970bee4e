// Package sandboxtest holds every backend to the same promises, and gives tests
// what they need to start real sandboxes.
package sandboxtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image"
)

// Missing skips the test for want of some part, or in CI fails it.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// NeedRoot ends a test that cannot make sandboxes.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "sandboxes need root; use `make test`")
	}
}

// Agent returns the path of $KILN_AGENT, or of an agent built from this tree.
func Agent(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("KILN_AGENT"); path != "" {
		return path
	}
	path := filepath.Join(t.TempDir(), "kiln-agent")
	if err := BuildAgent(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	return path
}

// BuildAgent compiles this tree's agent to path.
func BuildAgent(ctx context.Context, path string) error {
	build := exec.CommandContext(ctx, "go", "build", "-o", path, "example.com/kiln/cmd/kiln-agent")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the agent: %w\n%s", err, output)
	}
	return nil
}

// Image returns a built-in image from the host's image directory, building it if need be.
func Image(t testing.TB, name string) sandbox.Image {
	t.Helper()
	NeedRoot(t)
	store, err := image.Open("", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	found, err := store.Get(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// WithOwners returns an image with its real owners, for a sandbox with root.
func WithOwners(t testing.TB, found sandbox.Image) sandbox.Image {
	t.Helper()
	store, err := image.Open("", nil)
	if err != nil {
		t.Fatal(err)
	}
	owned, err := store.WithOwners(t.Context(), found)
	if err != nil {
		t.Fatal(err)
	}
	return owned
}

// Scaled stretches a time limit by $KILN_TEST_TIME_SCALE, for an emulated host.
func Scaled(limit time.Duration) time.Duration {
	scale, err := strconv.ParseFloat(os.Getenv("KILN_TEST_TIME_SCALE"), 64)
	if err != nil {
		return limit
	}
	return time.Duration(float64(limit) * scale)
}
