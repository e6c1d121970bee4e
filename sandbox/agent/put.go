package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// put reads the whole request even if a file fails, to keep the stream in step.
func (a *agent) put(frame wire.Frame) error {
	var request wire.Put
	if err := frame.Decode(&request); err != nil {
		return err
	}
	receive := func() error {
		writer := treeWriter{keepDirs: request.KeepDirs}
		defer writer.close()
		failure := writer.open(request.Dir)
		for frame := range a.frames {
			if failure == nil {
				failure = writer.write(frame)
			}
			if frame.Kind == wire.KindEnd {
				return failure
			}
		}
		return a.readErr
	}
	if request.Dir == wire.SupportDir {
		return receive()
	}
	return a.user.do(receive)
}

// treeWriter makes files beneath one directory, which no link can lead out of.
type treeWriter struct {
	root     *os.Root
	keepDirs bool
	// parent is the directory of the last entry, kept open since the next is mostly its sibling.
	parent     *os.Root
	parentName string

	// entry is being written, to file if it is a regular one.
	entry wire.Entry
	file  *os.File
}

func (w *treeWriter) open(dir string) (err error) {
	w.root, err = os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		w.root, err = os.OpenRoot(dir)
	}
	return err
}

// close has nothing to report: a tmpfs fails in write or not at all.
func (w *treeWriter) close() {
	_ = w.file.Close()
	for _, root := range []*os.Root{w.parent, w.root} {
		if root != nil {
			_ = root.Close()
		}
	}
}

func (w *treeWriter) write(frame wire.Frame) (err error) {
	switch {
	case frame.Kind == wire.KindData && w.file != nil:
		_, err = w.file.Write(frame.Payload)
	case frame.Kind == wire.KindEnd:
		err = w.finishEntry()
	case frame.Kind == wire.KindEntry:
		if err = w.finishEntry(); err != nil {
			break
		}
		w.entry = wire.Entry{}
		if err := frame.Decode(&w.entry); err != nil {
			return err
		}
		err = w.replace(string(w.entry.Path))
	default:
		return frame.Unexpected()
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", w.entry.Path, err)
	}
	return nil
}

func (w *treeWriter) finishEntry() error {
	if w.file == nil {
		return nil
	}
	_ = w.file.Close()
	w.file = nil
	if w.entry.ModTime.IsZero() {
		return nil
	}
	return w.parent.Chtimes(path.Base(string(w.entry.Path)), w.entry.ModTime, w.entry.ModTime)
}

func (w *treeWriter) enter(dir string) (err error) {
	if w.parent != nil {
		if dir == w.parentName {
			return nil
		}
		_ = w.parent.Close()
	}
	w.parentName = dir
	w.parent, err = w.root.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err := w.root.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		w.parent, err = w.root.OpenRoot(dir)
	}
	return err
}

// replace tries the common case first, and clears the way only if it must.
func (w *treeWriter) replace(name string) error {
	if name == "." {
		return nil
	}
	if err := w.enter(path.Dir(name)); err != nil {
		return err
	}
	base := path.Base(name)
	if err := w.create(base); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if existing, err := w.parent.Lstat(base); err == nil && existing.IsDir() && w.entry.Mode.IsDir() {
		return nil
	}
	remove := w.parent.RemoveAll
	if w.keepDirs {
		remove = w.parent.Remove
	}
	if err := remove(base); err != nil {
		return err
	}
	return w.create(base)
}

func (w *treeWriter) create(base string) (err error) {
	const umask = 0o022
	permissions := w.entry.Mode.Perm()
	switch {
	case w.entry.Mode.Type() == fs.ModeSymlink:
		return w.parent.Symlink(string(w.entry.Link), base)
	case w.entry.Mode.IsDir():
		// Its owner must be able to put the entries that follow in it.
		permissions |= 0o700
		err = w.parent.Mkdir(base, permissions)
	case len(w.entry.Link) > 0:
		return w.root.Link(string(w.entry.Link), string(w.entry.Path))
	default:
		// With O_NONBLOCK already set, Go skips four system calls for each file.
		w.file, err = w.parent.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL|unix.O_NONBLOCK, permissions)
	}
	if err == nil && permissions&umask != 0 {
		return w.parent.Chmod(base, permissions)
	}
	return err
}
