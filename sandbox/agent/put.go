package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"example.com/kiln/sandbox/wire"
)

// put reads the whole request even if a file fails, to keep the stream in step.
func (a *agent) put(frame wire.Frame) error {
	var request wire.Put
	if err := frame.Decode(&request); err != nil {
		return err
	}
	receive := func() error {
		var writer treeWriter
		defer writer.close()
		failure := writer.open(request.Dir)
		for frame := range a.frames {
			if frame.Kind == wire.KindEnd {
				return failure
			}
			if failure == nil {
				failure = writer.write(frame)
			}
		}
		return cmp.Or(a.readErr, io.EOF)
	}
	if request.Dir == wire.SupportDir {
		return receive()
	}
	return asJob(receive)
}

// treeWriter makes files beneath one directory, which no link can lead out of.
type treeWriter struct {
	root *os.Root
	file *os.File // The file that Data frames go to.
	name string
}

func (w *treeWriter) open(dir string) (err error) {
	if w.root, err = os.OpenRoot(dir); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		w.root, err = os.OpenRoot(dir)
	}
	return err
}

// close has nothing to report: a tmpfs fails in write or not at all.
func (w *treeWriter) close() {
	w.closeFile()
	if w.root != nil {
		_ = w.root.Close()
	}
}

func (w *treeWriter) closeFile() {
	if w.file != nil {
		_ = w.file.Close()
		w.file = nil
	}
}

func (w *treeWriter) write(frame wire.Frame) (err error) {
	switch {
	case frame.Kind == wire.KindData && w.file != nil:
		_, err = w.file.Write(frame.Payload)
	case frame.Kind == wire.KindEntry:
		var entry wire.Entry
		if err := frame.Decode(&entry); err != nil {
			return err
		}
		w.closeFile()
		w.name = string(entry.Path)
		err = w.replace(entry)
	default:
		return frame.Unexpected()
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", w.name, err)
	}
	return nil
}

// replace tries the common case first, and clears the way only if it must.
func (w *treeWriter) replace(entry wire.Entry) error {
	err := w.create(entry)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = w.root.MkdirAll(path.Dir(w.name), 0o755)
	case errors.Is(err, fs.ErrExist):
		if existing, err := w.root.Stat(w.name); err == nil && existing.IsDir() && entry.Mode.IsDir() {
			return nil
		}
		err = w.root.RemoveAll(w.name)
	default:
		return err
	}
	if err != nil {
		return err
	}
	return w.create(entry)
}

func (w *treeWriter) create(entry wire.Entry) (err error) {
	const umask = 0o022
	permissions := entry.Mode.Perm()
	switch entry.Mode.Type() {
	case fs.ModeSymlink:
		return w.root.Symlink(string(entry.Link), w.name)
	case fs.ModeDir:
		// Its owner must be able to put the entries that follow in it.
		permissions |= 0o700
		err = w.root.Mkdir(w.name, permissions)
	default:
		w.file, err = w.root.OpenFile(w.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	}
	if err == nil && permissions&umask != 0 {
		return w.root.Chmod(w.name, permissions)
	}
	return err
}
