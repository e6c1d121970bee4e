package shell_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/kiln/internal/shell"
)

func TestBashIsUsedWhereThereIsOne(t *testing.T) {
	onlySh := t.TempDir()
	if err := os.Symlink("/bin/sh", filepath.Join(onlySh, "sh")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{os.Getenv("PATH"): "bash 0 it's\n", onlySh: "sh 0 it's\n"} {
		argv := shell.Command(`echo $0 $# "it's"; exit 3`)
		cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		cmd.Env = []string{"PATH=" + path}
		if output, err := cmd.CombinedOutput(); string(output) != want || cmd.ProcessState.ExitCode() != 3 {
			t.Errorf("with PATH=%s: %q, %v", path, output, err)
		}
	}
}
