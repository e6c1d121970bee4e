package live

import (
	"context"
	"errors"
	"io"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
)

// Files reaches a sandbox's files as a program of one user would. A relative path starts at the
// working directory, and ~/ at the home directory. A refusal by the sandbox has its Errno.
type Files struct {
	sandbox Sandbox
	user    string
	options livecall.FileOptions
}

// Files returns the sandbox's files as user sees them. An empty user is the sandbox's own.
func (s Sandbox) Files(user string) Files {
	return Files{sandbox: s, user: jobs.AsText([]byte(user))}
}

// With returns the same files, reached with those options.
func (f Files) With(options livecall.FileOptions) Files {
	f.options = options
	return f
}

func (f Files) open(ctx context.Context, path string, call livecall.Call) (*stream, livecall.Answer, error) {
	if err := jobs.CheckFilePath("path", path); err != nil {
		return nil, livecall.Answer{}, err
	}
	call.User, call.Path, call.FileOptions = f.user, []byte(path), f.options
	return f.sandbox.open(ctx, call)
}

func (f Files) ask(ctx context.Context, path string, call livecall.Call) (livecall.Answer, error) {
	stream, answer, err := f.open(ctx, path, call)
	if err != nil {
		return answer, err
	}
	return answer, stream.Close()
}

// Stat describes a file. It does not follow a symbolic link at the end of the path.
func (f Files) Stat(ctx context.Context, path string) (livecall.File, error) {
	answer, err := f.ask(ctx, path, livecall.Call{Op: livecall.Stat})
	return answer.File, err
}

// List returns a page of a directory in order of name, and the cursor of the next page if there is one.
func (f Files) List(ctx context.Context, dir, cursor string) (files []livecall.File, next string, err error) {
	answer, err := f.ask(ctx, dir, livecall.Call{Op: livecall.List, Cursor: jobs.AsText([]byte(cursor))})
	return answer.Files, answer.NextCursor, err
}

// MakeDir makes a directory and those above it. It is no error if the directory is there.
func (f Files) MakeDir(ctx context.Context, path string) (livecall.File, error) {
	answer, err := f.ask(ctx, path, livecall.Call{Op: livecall.MakeDir})
	return answer.File, err
}

// Move renames a file or a directory, and makes the directories above its new name.
func (f Files) Move(ctx context.Context, path, to string) (livecall.File, error) {
	if err := jobs.CheckFilePath("to", to); err != nil {
		return livecall.File{}, err
	}
	answer, err := f.ask(ctx, path, livecall.Call{Op: livecall.Move, To: []byte(to)})
	return answer.File, err
}

// Remove removes a file, or a directory with all that is in it.
func (f Files) Remove(ctx context.Context, path string) error {
	_, err := f.ask(ctx, path, livecall.Call{Op: livecall.Remove})
	return err
}

// Upload writes a file, and makes the directories above it. It reads nothing of content until the sandbox is open.
// attributes need an AttributePrefix, and may be nil.
func (f Files) Upload(ctx context.Context, path string, content io.Reader, attributes map[string]string) (livecall.File, error) {
	stream, _, err := f.open(ctx, path, livecall.Call{Op: livecall.Upload, Attributes: attributes})
	if err != nil {
		return livecall.File{}, err
	}
	defer stream.Close()
	// A worker that has failed closes the pipe, and its answer says why.
	if _, err := io.Copy(stream, content); err != nil && !errors.Is(err, io.ErrClosedPipe) {
		return livecall.File{}, err
	}
	_ = stream.writer.Close()
	answer, err := stream.readAnswer()
	if errors.Is(err, errAbsent) {
		err = brokenOff()
	}
	return answer.File, err
}

// Download opens a file for reading until ctx ends, and follows symbolic links. The caller closes the reader.
// Secrets are masked, so the number of bytes may differ from the file's size.
func (f Files) Download(ctx context.Context, path string) (livecall.File, io.ReadCloser, error) {
	stream, answer, err := f.open(ctx, path, livecall.Call{Op: livecall.Download})
	if err != nil {
		return livecall.File{}, nil, err
	}
	return answer.File, stream, nil
}
