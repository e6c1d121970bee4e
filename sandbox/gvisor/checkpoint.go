package gvisor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"example.com/kiln/sandbox"
)

// buildFile is the file of a checkpoint that says which build wrote it.
const buildFile = "kiln-build"

// identifyBuild digests the agent, with the size and time of the sentry, which is too large to read at each start.
func identifyBuild(agent []byte, runsc string) (string, error) {
	sentry, err := os.Stat(filepath.Join(filepath.Dir(runsc), "gvisor-bin", "gvisor_sentry"))
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%x %d %d", sha256.Sum256(agent), sentry.Size(), sentry.ModTime().Unix()), nil
}

func (b *Backend) checkBuild(dir string) error {
	build, err := os.ReadFile(filepath.Join(dir, buildFile))
	if err != nil {
		return fmt.Errorf("read checkpoint: %w", err)
	}
	if string(build) != b.build {
		return sandbox.ErrIncompatibleCheckpoint
	}
	return nil
}

// Checkpoint implements sandbox.Checkpointer.
func (in *instance) Checkpoint(ctx context.Context, dir string) error {
	if err := in.save(ctx, dir, "-leave-running"); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, buildFile), []byte(in.backend.build), 0o600)
}

func (in *instance) save(ctx context.Context, dir string, options ...string) error {
	args := slices.Concat(in.flags(), []string{"checkpoint", "-compression=none", "-exclude-committed-zero-pages", "-image-path", dir}, options, []string{in.id})
	save := exec.CommandContext(ctx, in.backend.config.Runsc, args...)
	save.SysProcAttr = ownSession()
	if output, err := save.CombinedOutput(); err != nil {
		return fmt.Errorf("runsc checkpoint: %w: %s", err, output)
	}
	return nil
}
