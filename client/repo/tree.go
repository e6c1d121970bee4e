// Package repo sends a working directory with a job, as git sees it: without
// ignored files, with a patch applied, and after the first time only what has changed.
package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"example.com/kiln/jobs"
)

// file is a regular file or a symbolic link. Its data is the link's target for the latter.
type file struct {
	mode fs.FileMode
	data []byte
}

// sum is equal for files that are.
func (f file) sum() string { return fmt.Sprintf("%o %s", f.mode, jobs.Digest(f.data)) }

// Tree is the files of a directory at one moment.
type Tree struct {
	dir   string
	files map[string]file
}

// maxTreeBytes keeps a directory that was named by mistake from filling the memory.
const maxTreeBytes = 1 << 30

// Read reads the files of dir that git tracks or would track. dir need not be a repository.
func Read(ctx context.Context, dir string) (*Tree, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	names, err := list(ctx, dir, "")
	if err != nil {
		return nil, err
	}
	tree, room := &Tree{dir: dir, files: map[string]file{}}, int64(maxTreeBytes)
	for _, name := range names {
		if err := tree.load(root, name, &room); err != nil {
			return nil, err
		}
	}
	if len(tree.files) == 0 {
		return nil, fmt.Errorf("%s has no files that git does not ignore", dir)
	}
	return tree, nil
}

// load makes the tree agree with root on one name. As in git, a mode says only whether a file is executable.
func (t *Tree) load(root *os.Root, name string, room *int64) error {
	delete(t.files, name)
	info, err := root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil // It is tracked, but deleted.
	case err != nil:
		return err
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := root.Readlink(name)
		t.files[name] = file{mode: fs.ModeSymlink | 0o777, data: []byte(target)}
		return err
	case !info.Mode().IsRegular():
		return nil
	}
	if *room -= info.Size(); *room < 0 {
		return fmt.Errorf("with %q, the files come to more than %d MiB; add what tests do not need to .gitignore", name, maxTreeBytes>>20)
	}
	loaded := file{mode: 0o644}
	if info.Mode()&0o100 != 0 {
		loaded.mode = 0o755
	}
	loaded.data, err = root.ReadFile(name)
	t.files[name] = loaded
	return err
}

// list returns the names beneath dir, each after prefix, with those of nested repositories.
func list(ctx context.Context, dir, prefix string) ([]string, error) {
	listing := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}
	output, err := git(ctx, dir, nil, listing...)
	if err != nil || len(output) == 0 && prefix == "" {
		// It is no repository, one that git refuses, or one that ignores all of it. An empty one reads its .gitignore files as well.
		top := dir
		if err != nil {
			top = topOf(dir)
		}
		excludes := filepath.Join(top, ".git", "info", "exclude")
		if _, err := os.Stat(excludes); err == nil {
			listing = append(listing, "--exclude-from", excludes)
		}
		err = inScratch(ctx, func(scratch string) (err error) {
			output, err = git(ctx, dir, nil, append([]string{"--git-dir", filepath.Join(scratch, ".git"), "--work-tree", top}, listing...)...)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	var names []string
	for name := range strings.SplitSeq(string(output), "\x00") {
		if name = path.Clean(name); name == "." {
			continue
		}
		nested := filepath.Join(dir, name)
		if info, err := os.Lstat(nested); err != nil || !info.IsDir() {
			names = append(names, prefix+name)
			continue
		}
		more, err := list(ctx, nested, prefix+name+"/")
		if err != nil {
			return nil, err
		}
		names = append(names, more...)
	}
	return names, nil
}

// topOf returns the top of the repository that dir lies in, or dir if there is none.
func topOf(dir string) string {
	for top := dir; ; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return top
		} else if top == filepath.Dir(top) {
			return dir
		}
	}
}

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
	// A repository's settings could name a program to run as its monitor.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false", "-c", "core.autocrlf=false"}, args...)...)
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(stdin), &complaint
	for _, setting := range os.Environ() {
		// In a hook, these name the caller's repository.
		if name, _, _ := strings.Cut(setting, "="); name != "GIT_DIR" && name != "GIT_WORK_TREE" && name != "GIT_INDEX_FILE" {
			cmd.Env = append(cmd.Env, setting)
		}
	}
	output, err := cmd.Output()
	if complaint.Len() > 0 && err != nil {
		return nil, errors.New(strings.TrimSpace(complaint.String()))
	}
	return output, err
}
