package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// conversionVersion is raised when convert's output changes, so that built-in images are rebuilt.
const conversionVersion = 1

// fixedTime is the time of all that has none of its own, so that the same source gives the same digest.
var fixedTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// mountPoints are real, empty directories in every image.
var mountPoints = []string{wire.AgentDir, wire.SupportDir, wire.WorkDir, wire.HomeDir, wire.TempDir, "/proc", "/sys", "/dev"}

// convert makes tree fit for a sandbox, in place, and writes it to the EROFS file out.
func convert(ctx context.Context, tree, out string) error {
	newest, err := prepare(tree)
	if err != nil {
		return fmt.Errorf("prepare image: %w", err)
	}
	mkfs := exec.CommandContext(ctx, "mkfs.erofs", "--quiet", "--preserve-mtime", "-x-1", "-U00000000-0000-0000-0000-000000000000",
		"--force-uid="+strconv.Itoa(wire.JobUID), "--force-gid="+strconv.Itoa(wire.JobGID), out, tree)
	// This dates the image without changing any file's time, on which Python's bytecode and make rely.
	mkfs.Env = append(os.Environ(), "SOURCE_DATE_EPOCH="+strconv.FormatInt(newest.Unix()+1, 10))
	if err := runTool(ctx, mkfs); err != nil {
		return fmt.Errorf("write EROFS: %w", err)
	}
	return nil
}

// prepare returns the time of the newest file.
func prepare(tree string) (newest time.Time, err error) {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return time.Time{}, err
	}
	defer root.Close()
	if err := errors.Join(makeMountPoints(root), writeIdentity(root)); err != nil {
		return time.Time{}, err
	}
	return normalize(tree)
}

func makeMountPoints(root *os.Root) error {
	for _, point := range mountPoints {
		point = point[1:]
		if err := makeRealDir(root, path.Dir(point)); err != nil {
			return err
		}
		if err := errors.Join(root.RemoveAll(point), makeRealDir(root, point)); err != nil {
			return err
		}
	}
	return errors.Join(root.Chmod(".", 0o755), root.Chmod(wire.TempDir[1:], fs.ModeSticky|0o777))
}

// makeRealDir leaves a directory that anyone can enter at name, whose parent is one already.
func makeRealDir(root *os.Root, name string) error {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		if err := errors.Join(root.RemoveAll(name), root.Mkdir(name, 0o755)); err != nil {
			return err
		}
	}
	return root.Chmod(name, 0o755)
}

// writeIdentity names the job's user and the sandbox's host.
func writeIdentity(root *os.Root) error {
	passwd := fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh", wire.JobUser, wire.JobUID, wire.JobGID, wire.HomeDir)
	group := fmt.Sprintf("%s:x:%d:", wire.JobUser, wire.JobGID)
	return errors.Join(
		putAccount(root, "etc/passwd", "root:x:0:0:root:/root:/bin/sh", passwd),
		putAccount(root, "etc/group", "root:x:0:", group),
		replaceFile(root, "etc/hosts", "127.0.0.1\tlocalhost "+wire.Hostname+"\n::1\tlocalhost ip6-localhost ip6-loopback\n"),
		replaceFile(root, "etc/hostname", wire.Hostname+"\n"),
		replaceFile(root, "etc/resolv.conf", ""),
	)
}

// putAccount adds entry to a passwd or group file, in place of any with its name or id.
// A file that is missing starts with first.
func putAccount(root *os.Root, name, first, entry string) error {
	lines := []string{first}
	if target, err := resolve(root, name); err == nil {
		if info, err := root.Lstat(target); err == nil && info.Mode().IsRegular() {
			data, err := root.ReadFile(target)
			if err != nil {
				return err
			}
			lines = strings.Split(string(data), "\n")
		}
	}
	const nameField, idField = 0, 2
	ours := strings.Split(entry, ":")
	lines = slices.DeleteFunc(lines, func(line string) bool {
		fields := strings.Split(line, ":")
		return len(fields) <= idField || fields[nameField] == ours[nameField] || fields[idField] == ours[idField]
	})
	return replaceFile(root, name, strings.Join(append(lines, entry), "\n")+"\n")
}

// replaceFile puts a new regular file at name, and never writes through a link that was there.
func replaceFile(root *os.Root, name, text string) error {
	name, err := makeParent(root, name)
	if err != nil {
		return err
	}
	return errors.Join(
		root.RemoveAll(name),
		root.WriteFile(name, []byte(text), 0o644),
		root.Chmod(name, 0o644),
		root.Chtimes(name, fixedTime, fixedTime),
	)
}

// normalize removes special files and set-id bits, and gives directories and
// links a fixed time. It returns the time of the newest file.
func normalize(tree string) (newest time.Time, err error) {
	newest = fixedTime
	var undated []string
	err = filepath.WalkDir(tree, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		mode := info.Mode()
		switch {
		case mode.IsDir() || mode.Type() == fs.ModeSymlink:
			undated = append(undated, name)
		case !mode.IsRegular():
			return os.Remove(name)
		case info.ModTime().After(newest):
			newest = info.ModTime()
		}
		if setID := fs.ModeSetuid | fs.ModeSetgid; mode&setID != 0 {
			return os.Chmod(name, mode&^setID)
		}
		return nil
	})
	if err != nil {
		return time.Time{}, err
	}
	fixed := unix.NsecToTimeval(fixedTime.UnixNano())
	for _, name := range undated {
		if err := unix.Lutimes(name, []unix.Timeval{fixed, fixed}); err != nil {
			return time.Time{}, fmt.Errorf("set time of %s: %w", name, err)
		}
	}
	return newest, nil
}
