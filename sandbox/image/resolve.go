package image

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// resolve follows the symbolic links in name as a process whose root is root
// would, and returns a relative path with none in it. The path need not exist.
// os.Root alone refuses absolute links, of which images are full.
func resolve(root *os.Root, name string) (string, error) {
	const maxLinks = 40
	resolved, links := "/", 0
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, part)
		if err := checkPathSize(next); err != nil {
			return "", err
		}
		if info, err := root.Lstat("." + next); err != nil || info.Mode().Type() != fs.ModeSymlink {
			resolved = next
			continue
		}
		links++
		if links > maxLinks {
			return "", fmt.Errorf("%q: %w", name, syscall.ELOOP)
		}
		target, err := root.Readlink("." + next)
		if err != nil {
			return "", err
		}
		if path.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	return path.Join(".", resolved), nil
}

// resolveParent is resolve that leaves the last element of name as it is.
func resolveParent(root *os.Root, name string) (string, error) {
	if err := checkPathSize(name); err != nil {
		return "", err
	}
	dir, base := path.Split(path.Join("/", name))
	dir, err := resolve(root, dir)
	return path.Join(dir, base), err
}

// makeParent is resolveParent that also makes the directories that are missing.
func makeParent(root *os.Root, name string) (string, error) {
	name, err := resolveParent(root, name)
	if err != nil {
		return "", err
	}
	return name, makeDirs(root, path.Dir(name))
}

// makeDirs is like MkdirAll, but ignores the umask.
func makeDirs(root *os.Root, dir string) error {
	if info, err := root.Lstat(dir); err == nil && info.IsDir() {
		return nil
	}
	if dir != "." {
		if err := makeDirs(root, path.Dir(dir)); err != nil {
			return err
		}
	}
	if err := root.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return root.Chmod(dir, 0o755)
}
