package gvisor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// installedRunsc is where kiln's set-up puts gVisor.
const installedRunsc = "/usr/local/lib/kiln/gvisor/runsc"

// FindRunsc returns configured, or if that is empty the runsc that kiln was packaged with,
// the one that its set-up installed, or else the one on PATH. It refuses a gVisor that is too old.
func FindRunsc(configured string) (string, error) {
	candidates := []string{configured}
	if configured == "" {
		candidates = []string{installedRunsc, "runsc"}
		if self, err := os.Executable(); err == nil {
			candidates = append([]string{filepath.Join(filepath.Dir(self), "gvisor", "runsc")}, candidates...)
		}
	}
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return "", err
		}
		// A build from source has no version to compare. Every current one has its sentry apart.
		sentry, err := os.Stat(filepath.Join(helperDir(path), "gvisor_sentry"))
		if err != nil {
			return "", fmt.Errorf("%s is too old, or lacks its gvisor-bin directory; `make setup` installs a current gVisor", path)
		}
		if sentry.Mode()&0o001 == 0 {
			return "", fmt.Errorf("gVisor runs as the user nobody, who may not execute it; run `chmod -R a+rX %s`", helperDir(path))
		}
		return filepath.Abs(path)
	}
	if configured != "" {
		return "", fmt.Errorf("%s is not an executable", configured)
	}
	return "", errors.New("gVisor is not installed; `make setup` installs it")
}

// helperDir has the programs that runsc starts, the sentry among them.
func helperDir(runsc string) string { return filepath.Join(filepath.Dir(runsc), "gvisor-bin") }

// workInHelperDir has a command of gVisor's find its helpers through its working directory, so the paths given to it must be absolute.
// gVisor executes one as the user nobody, who could not reach it by its full path in a private directory such as a home.
func workInHelperDir(cmd *exec.Cmd, runsc string) {
	cmd.Dir = helperDir(runsc)
	// /proc/self is the first thread, which runsc may have moved into a gofer's mount namespace.
	cmd.Env = append(cmd.Env, "GVISOR_SIDECAR_BINARIES_DIR=/proc/thread-self/cwd")
}
