package repo

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// list returns the names beneath dir, each after prefix, with those of nested repositories. It refuses more than limit names.
func list(ctx context.Context, dir, prefix string, limit int) ([]string, error) {
	output, err := listOwn(ctx, dir, prefix == "", limit)
	if err != nil {
		return nil, err
	}
	var names, nested []string
	for name := range strings.SplitSeq(output, "\x00") {
		name = path.Clean(name)
		if name == "." {
			continue
		}
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && info.IsDir() {
			nested = append(nested, name)
		} else {
			names = append(names, prefix+name)
		}
	}
	for _, name := range nested {
		more, err := list(ctx, filepath.Join(dir, name), prefix+name+"/", limit-len(names))
		if err != nil {
			return nil, err
		}
		names = append(names, more...)
	}
	return names, nil
}

// listOwn returns git's list of the names in dir, in which a nested repository is one name.
func listOwn(ctx context.Context, dir string, isTop bool, limit int) (string, error) {
	listing := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}
	output, err := gitNames(ctx, dir, limit, listing...)
	if errors.Is(err, errTooManyFiles) || err == nil && (output != "" || !isTop) {
		return output, err
	}
	// dir is in no repository, in one that git refuses, or in one that ignores all of dir.
	// An empty scratch repository can still list it, and honours its .gitignore files.
	top := dir
	if err != nil {
		top = topOf(dir)
	}
	excludes := filepath.Join(top, ".git", "info", "exclude")
	if _, err := os.Stat(excludes); err == nil {
		listing = append(listing, "--exclude-from", excludes)
	}
	err = inScratch(ctx, func(scratch string) (err error) {
		output, err = gitNames(ctx, dir, limit, append([]string{"--git-dir", filepath.Join(scratch, ".git"), "--work-tree", top}, listing...)...)
		return err
	})
	return output, err
}

// gitNames runs a command that ends each name with a NUL, and stops it once it has written more than limit names.
func gitNames(ctx context.Context, dir string, limit int, args ...string) (string, error) {
	names := &nameBuffer{remaining: limit}
	err := runGit(ctx, dir, nil, names, args...)
	if names.remaining < 0 {
		return "", errTooManyFiles
	}
	return names.text.String(), err
}

type nameBuffer struct {
	text      strings.Builder
	remaining int
}

func (b *nameBuffer) Write(data []byte) (int, error) {
	b.remaining -= bytes.Count(data, []byte{0})
	if b.remaining < 0 {
		return 0, errTooManyFiles
	}
	return b.text.Write(data)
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
