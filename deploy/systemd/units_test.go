package systemd

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/sandbox/sandboxtest"
)

func TestTheUnitsAreSoundAndWorkersCanDrain(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		sandboxtest.Missing(t, "systemd-analyze is not installed; `deploy/setup test` installs it")
	}
	for name, runsSandboxes := range map[string]bool{"kiln.service": true, "kiln-worker.service": true, "kiln-api.service": false} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			unit := string(text)
			for _, setting := range []string{"Delegate=yes", "KillMode=mixed", "OOMPolicy=continue"} {
				if runsSandboxes && !strings.Contains(unit, "\n"+setting+"\n") {
					t.Errorf("it lacks %s", setting)
				}
			}

			args := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=kiln (.*)`).FindStringSubmatch(unit)[1])
			if output := (kilntest.Command{Args: append(args, "--help")}).Run(t); output.Code != 0 {
				t.Errorf("kiln refuses %s: %s", args, output.Stderr)
			}

			// The program must exist, and kiln need not be installed.
			copied := filepath.Join(t.TempDir(), name)
			if err := os.WriteFile(copied, []byte(strings.Replace(unit, "ExecStart=kiln", "ExecStart="+kilntest.Binary(t), 1)), 0o644); err != nil {
				t.Fatal(err)
			}
			// It only warns of a setting that it does not know, and warns of the host's units too.
			if output, err := exec.Command("systemd-analyze", "verify", copied).CombinedOutput(); err != nil || strings.Contains(string(output), name) {
				t.Errorf("systemd-analyze verify: %v\n%s", err, output)
			}
		})
	}
}
