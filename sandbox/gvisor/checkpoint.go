package gvisor

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/kiln/sandbox"
)

// buildFile is the file of a checkpoint that says what can restore it. Its first word
// names the build that wrote it, and the others are the features of that host's processor.
const buildFile = "kiln-build"

// identifyBuild returns the words of buildFile for this host.
func identifyBuild(agent []byte, runsc string) ([]string, error) {
	sentry, err := os.Open(filepath.Join(helperDir(runsc), "gvisor_sentry"))
	if err != nil {
		return nil, err
	}
	defer sentry.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.MultiReader(bytes.NewReader(agent), sentry)); err != nil {
		return nil, err
	}
	processor, err := os.ReadFile("/proc/cpuinfo")
	_, features, _ := strings.Cut(string(featuresPattern.Find(processor)), ":")
	return append([]string{hex.EncodeToString(hash.Sum(nil))}, strings.Fields(features)...), err
}

var featuresPattern = regexp.MustCompile(`(?m)^(flags|Features)\s*:.*`)

// checkBuild refuses a checkpoint of another build, or one whose processes may use instructions that this host lacks.
func (b *Backend) checkBuild(dir string) error {
	needed, err := os.ReadFile(filepath.Join(dir, buildFile))
	if err != nil {
		return fmt.Errorf("read checkpoint: %w", err)
	}
	own, err := b.build()
	if err == nil && slices.ContainsFunc(strings.Fields(string(needed)), func(word string) bool { return !slices.Contains(own, word) }) {
		return sandbox.ErrIncompatibleCheckpoint
	}
	return err
}

// Checkpoint implements sandbox.Checkpointer.
func (in *instance) Checkpoint(ctx context.Context, dir string) error {
	if err := in.save(ctx, dir, "-leave-running"); err != nil {
		return err
	}
	build, err := in.backend.build()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, buildFile), []byte(strings.Join(build, " ")), 0o600)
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
