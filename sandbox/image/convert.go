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
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/image/accounts"
	"example.com/kiln/sandbox/wire"
)

// conversionVersion is raised when convert's output changes, so that built-in images are rebuilt.
const conversionVersion = 2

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
	return writeEROFS(ctx, tree, out, newest, "--force-uid="+strconv.Itoa(wire.JobUID), "--force-gid="+strconv.Itoa(wire.JobGID))
}

// writeEROFS writes tree, whose newest file has that time, to the file out.
func writeEROFS(ctx context.Context, tree, out string, newest time.Time, options ...string) error {
	options = append(options, "--quiet", "--preserve-mtime", "-x-1", "-U00000000-0000-0000-0000-000000000000", out, tree)
	mkfs := exec.CommandContext(ctx, "mkfs.erofs", options...)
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
	if err := normalize(tree); err != nil {
		return time.Time{}, err
	}
	return setFixedTimes(tree)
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
	own := accounts.Entry{First: true}
	err := errors.Join(editFile(root, "etc/passwd", own.InPasswd), editFile(root, "etc/group", own.InGroup), addShadowEntry(root))
	for name, text := range accounts.HostFiles {
		err = errors.Join(err, replaceFile(root, name, text))
	}
	return err
}

// addShadowEntry writes in place, so that the file keeps its owner and mode.
func addShadowEntry(root *os.Root) error {
	const name = "etc/shadow"
	info, err := root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return nil // The image keeps no passwords.
	}
	text, err := root.ReadFile(name)
	edited := accounts.InShadow(string(text))
	if err != nil || edited == string(text) {
		return err
	}
	return errors.Join(root.WriteFile(name, []byte(edited), 0), root.Chtimes(name, fixedTime, fixedTime))
}

// editFile replaces a file with an edit of its text, which is empty if there is no regular file.
func editFile(root *os.Root, name string, edit func(text string) string) error {
	var text []byte
	if target, err := resolve(root, name); err == nil {
		if info, err := root.Lstat(target); err == nil && info.Mode().IsRegular() {
			text, err = root.ReadFile(target)
			if err != nil {
				return err
			}
		}
	}
	return replaceFile(root, name, edit(string(text)))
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

// normalize removes special files, and gives the others their modes for the job's user. It lists what it changed in ownersFile.
func normalize(tree string) error {
	var owners []ownership
	// A file with several names is changed after all of them have been listed.
	modes := map[string]fs.FileMode{}
	err := filepath.WalkDir(tree, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		mode := info.Mode()
		if !mode.IsRegular() && !mode.IsDir() && mode.Type() != fs.ModeSymlink {
			return os.Remove(name)
		}
		relative, _ := filepath.Rel(tree, name) // One is beneath the other.
		if line, needed := ownershipOf(relative, info); needed {
			owners = append(owners, line)
		}
		if mode != modeForJob(mode) {
			modes[name] = modeForJob(mode)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for name, mode := range modes {
		if err := os.Chmod(name, mode); err != nil {
			return err
		}
	}
	return writeOwners(tree, owners)
}

// setFixedTimes gives directories and links a fixed time. It returns the time of the newest regular file.
func setFixedTimes(tree string) (newest time.Time, err error) {
	newest = fixedTime
	fixed := unix.NsecToTimeval(fixedTime.UnixNano())
	err = filepath.WalkDir(tree, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if !entry.Type().IsRegular() {
			return os.NewSyscallError("set time of "+name, unix.Lutimes(name, []unix.Timeval{fixed, fixed}))
		}
		info, err := entry.Info()
		if err == nil && info.ModTime().After(newest) {
			newest = info.ModTime()
		}
		return err
	})
	return newest, err
}
