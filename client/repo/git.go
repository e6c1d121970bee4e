package repo

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// inScratch calls work with a new, empty repository, which `git init` makes with the options.
func inScratch(ctx context.Context, work func(dir string) error, options ...string) error {
	dir, err := newScratch(ctx, options...)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return work(dir)
}

// newScratch returns the directory of a new, empty repository. The caller removes it.
func newScratch(ctx context.Context, options ...string) (string, error) {
	dir, err := os.MkdirTemp("", "kiln-repo-")
	if err != nil {
		return "", err
	}
	if _, err := git(ctx, dir, nil, append([]string{"init", "--quiet", "--template="}, options...)...); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

// borrowObjects lets a scratch repository read the objects of the repository in gitDir, and nothing else of it.
func borrowObjects(scratch, gitDir string) error {
	return os.WriteFile(filepath.Join(scratch, ".git", "objects", "info", "alternates"), []byte(filepath.Join(gitDir, "objects")+"\n"), 0o600)
}

// gitLine runs a command and returns its output without the last line ending.
func gitLine(ctx context.Context, dir string, args ...string) (string, error) {
	output, err := git(ctx, dir, nil, args...)
	return strings.TrimSuffix(string(output), "\n"), err
}

// ignoreNoMatch drops the error of a git command that exited with 1 in silence, which is how git says that it found nothing.
func ignoreNoMatch(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil
	}
	return err
}

func git(ctx context.Context, dir string, stdin []byte, args ...string) ([]byte, error) {
	var output bytes.Buffer
	err := runGit(ctx, dir, bytes.NewReader(stdin), &output, args...)
	return output.Bytes(), err
}

func runGit(ctx context.Context, dir string, stdin io.Reader, stdout io.Writer, args ...string) error {
	// core.fsmonitor is off because a repository's settings could make it run any program.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false", "-c", "core.autocrlf=false"}, args...)...)
	var stderr stderrHead
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, stdin, stdout, &stderr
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
