package agent

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// These requests name one file, and leave its path to the kernel, as a program's own open does.

func (a *agent) readFile(frame wire.Frame) error {
	var request wire.ReadFile
	if err := frame.Decode(&request); err != nil {
		return err
	}
	return a.user.do(func() error {
		file, err := openPlain(request.Path, os.O_RDONLY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > request.MaxBytes {
			return unix.EFBIG
		}
		// The size alone is not enough: a file may grow, and those in /proc report none.
		buffer := make([]byte, 32<<10)
		for left := request.MaxBytes; ; {
			n, err := unix.Read(int(file.Fd()), buffer)
			switch {
			case errors.Is(err, unix.EINTR):
				continue
			case err != nil || n == 0:
				return err
			case int64(n) > left:
				return unix.EFBIG
			}
			left -= int64(n)
			if err := a.conn.Queue(wire.KindData, buffer[:n]); err != nil {
				return err
			}
		}
	})
}

// writeFile reads the whole request even if the file fails, to keep the stream in step.
func (a *agent) writeFile(frame wire.Frame) error {
	var request wire.WriteFile
	if err := frame.Decode(&request); err != nil {
		return err
	}
	return a.user.do(func() error {
		file, failure := createPlain(request.Path, request.Mode)
		if failure == nil {
			defer file.Close() // A tmpfs fails in write or not at all.
		}
		for frame := range a.frames {
			switch {
			case frame.Kind == wire.KindEnd:
				return failure
			case frame.Kind != wire.KindData:
				return frame.Unexpected()
			case failure == nil:
				_, failure = file.Write(frame.Payload)
			}
		}
		return io.EOF
	})
}

// createPlain opens a file for writing from its start, and makes the directories above it if it must.
func createPlain(name string, mode fs.FileMode) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	dir, base := path.Split(name)
	if base == "" || base == "." || base == ".." {
		return nil, unix.EISDIR
	}
	// To the agent, /proc/self is the agent.
	var system unix.Statfs_t
	if unix.Statfs(name, &system) == nil && system.Type == unix.PROC_SUPER_MAGIC {
		return nil, unix.EACCES
	}
	file, err := openPlain(name, flags, mode)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	return openPlain(name, flags, mode)
}

// openPlain opens only a file that never blocks. It looks before it opens, because to open a FIFO
// wakes the process at its other end, and again after, because the job may have swapped the file.
func openPlain(name string, flags int, mode fs.FileMode) (*os.File, error) {
	if info, err := os.Stat(name); err == nil {
		if err := checkPlain(info); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(name, flags|unix.O_NONBLOCK|unix.O_NOCTTY, mode.Perm())
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = checkPlain(info)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// checkPlain accepts a regular file and /dev/null.
func checkPlain(info fs.FileInfo) error {
	if info.Mode().IsRegular() {
		return nil
	}
	if info.IsDir() {
		return unix.EISDIR
	}
	if null, err := os.Stat(os.DevNull); err == nil && os.SameFile(info, null) {
		return nil
	}
	return wire.ErrnoSpecialFile
}
