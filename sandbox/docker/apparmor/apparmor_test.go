package apparmor

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

// The profiles are compiled and not loaded, so this needs no AppArmor in the kernel.
func TestProfilesCompile(t *testing.T) {
	if _, err := exec.LookPath("apparmor_parser"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("apparmor_parser is not installed: run deploy/setup test")
	}
	if err := parse(t.Context(), profiles, "--skip-kernel-load"); err != nil {
		t.Error(err)
	}
	if parse(t.Context(), bytes.ReplaceAll(profiles, []byte("setuid"), []byte("nonsense")), "--skip-kernel-load") == nil {
		t.Error("the parser takes a broken profile too")
	}
	for _, name := range []string{Sandbox, WritableSandbox} {
		if !bytes.Contains(profiles, []byte("\nprofile "+name+" ")) {
			t.Errorf("there is no profile %s", name)
		}
	}
}
