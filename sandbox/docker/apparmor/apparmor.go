// Package apparmor holds the AppArmor profiles of the Docker backend, and loads them.
package apparmor

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os/exec"
)

// The names of the profiles.
const (
	Sandbox         = "kiln-sandbox"
	WritableSandbox = "kiln-sandbox-writable"
)

//go:embed kiln-sandbox
var profiles []byte

// Load puts the profiles in the kernel, in place of any older ones. It needs root.
func Load(ctx context.Context) error { return parse(ctx, profiles, "--replace") }

func parse(ctx context.Context, text []byte, action string) error {
	parser := exec.CommandContext(ctx, "apparmor_parser", "--skip-cache", action)
	parser.Stdin = bytes.NewReader(text)
	if output, err := parser.CombinedOutput(); err != nil {
		return fmt.Errorf("load AppArmor profiles: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}
