package client

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"syscall"

	"example.com/kiln/jobs"
)

// WriteFile writes a file in a held sandbox as a program there would, and makes the directories above it.
// A relative name is taken from the working directory, and one that begins with ~/ from the home directory.
// If the sandbox refuses, the error is a *fs.PathError that matches the cause, such as fs.ErrPermission or syscall.EISDIR.
func (c *Client) WriteFile(ctx context.Context, sandbox, name string, data []byte) error {
	_, err := c.useFile(ctx, sandbox, jobs.FileOperation{Op: jobs.FileWrite, Path: name, Content: &jobs.Content{Data: data}})
	return err
}

// ReadFile returns a file of a held sandbox. Its name and its errors are as for WriteFile:
// if there is no such file, the error matches fs.ErrNotExist.
func (c *Client) ReadFile(ctx context.Context, sandbox, name string) ([]byte, error) {
	result, err := c.useFile(ctx, sandbox, jobs.FileOperation{Op: jobs.FileRead, Path: name})
	if err != nil {
		return nil, err
	}
	if len(result.Artifacts) == 0 {
		return nil, &fs.PathError{Op: jobs.FileRead, Path: name, Err: errors.New("the result lacks its bytes")}
	}
	return c.Artifact(ctx, result.ID, result.Artifacts[0].Path)
}

func (c *Client) useFile(ctx context.Context, sandbox string, file jobs.FileOperation) (jobs.Result, error) {
	result, err := c.Exec(ctx, sandbox, jobs.Job{File: &file})
	switch {
	case err != nil:
		return result, err
	case result.File == nil:
		err = errors.New(cmp.Or(result.Message, "the worker is too old to read or write a file; upgrade it"))
	case result.File.Errno != "":
		err = errnoError(result.File.Errno, result.Message)
	default:
		return result, nil
	}
	return result, &fs.PathError{Op: file.Op, Path: file.Path, Err: err}
}

// errnoError returns the system's own error where that says it all, so that os.IsNotExist knows it too.
func errnoError(name, message string) error {
	if errno, ok := plainErrnos[name]; ok {
		return errno
	}
	return &explainedError{message: message, cause: cmp.Or(explainedErrnos[name], syscall.EIO)}
}

// Errors travel by name, since their numbers differ from system to system.
var (
	plainErrnos = map[string]syscall.Errno{
		"ENOENT": syscall.ENOENT, "EEXIST": syscall.EEXIST, "EISDIR": syscall.EISDIR, "ENOTDIR": syscall.ENOTDIR,
		"EACCES": syscall.EACCES, "EPERM": syscall.EPERM, "ELOOP": syscall.ELOOP, "ENAMETOOLONG": syscall.ENAMETOOLONG,
		"ETXTBSY": syscall.ETXTBSY, "ENOTEMPTY": syscall.ENOTEMPTY, "EBUSY": syscall.EBUSY, "EINVAL": syscall.EINVAL,
	}
	explainedErrnos = map[string]syscall.Errno{
		"EROFS": syscall.EROFS, "ENOSPC": syscall.ENOSPC, "EFBIG": syscall.EFBIG, "ENXIO": syscall.ENXIO, "EXDEV": syscall.EXDEV,
	}
)

// explainedError has the server's words, which name a limit or a remedy.
type explainedError struct {
	message string
	cause   syscall.Errno
}

func (e *explainedError) Error() string { return e.message }
func (e *explainedError) Unwrap() error { return e.cause }
