package repo

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
)

// inScratch calls work with a new, empty repository.
func inScratch(ctx context.Context, work func(dir string) error) error {
	dir, err := os.MkdirTemp("", "kiln-repo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if _, err := git(ctx, dir, nil, "init", "--quiet", "--template="); err != nil {
		return err
	}
	return work(dir)
}

func git(ctx context.Context, dir string, stdin []byte, args ...string) ([]byte, error) {
	var output bytes.Buffer
	err := runGit(ctx, dir, stdin, &output, args...)
	return output.Bytes(), err
}

func runGit(ctx context.Context, dir string, stdin []byte, stdout io.Writer, args ...string) error {
	// core.fsmonitor is off because a repository's settings could make it run any program.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false", "-c", "core.autocrlf=false"}, args...)...)
	var stderr stderrHead
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, bytes.NewReader(stdin), stdout, &stderr
	for _, setting := range os.Environ() {
		// In a hook, these name the caller's repository.
		if name, _, _ := strings.Cut(setting, "="); name != "GIT_DIR" && name != "GIT_WORK_TREE" && name != "GIT_INDEX_FILE" {
			cmd.Env = append(cmd.Env, setting)
		}
	}
	err := cmd.Run()
	if len(stderr) > 0 && err != nil {
		return errors.New(strings.TrimSpace(string(stderr)))
	}
	return err
}

// stderrHead keeps the start of what git writes to stderr, which may be two lines for each file of a patch.
type stderrHead []byte

const maxStderrBytes = 4096

func (h *stderrHead) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), maxStderrBytes-len(*h))]...)
	return len(data), nil
}
