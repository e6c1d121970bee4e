package cgroup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyAUnitWithDelegateIsDelegated(t *testing.T) {
	dir := t.TempDir()
	const systemctl = `#!/bin/sh
case "$4" in
delegated.service) echo Delegate=yes ;;
plain.service) echo Delegate=no ;;
*) exit 1 ;;
esac`
	if err := os.WriteFile(filepath.Join(dir, "systemctl"), []byte(systemctl), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	for unit, want := range map[string]bool{"delegated.service": true, "plain.service": false, "unanswered.service": false} {
		if got := isDelegated(filepath.Join(dir, unit)); got != want {
			t.Errorf("%s: delegated is %t", unit, got)
		}
	}
}

func TestTheScopeHasNoLimitOnTasks(t *testing.T) {
	const want = "kiln-7.scope fail 4 PIDs au 1 7 Delegate b true CollectMode s inactive-or-failed TasksMax t 18446744073709551615 0"
	if got := strings.Join(startScope("kiln-7.scope", "7"), " "); !strings.HasSuffix(got, want) {
		t.Errorf("busctl %s", got)
	}
}
