package sandbox

import (
	"context"
	"io"
	"io/fs"

	"example.com/kiln/sandbox/wire"
)

// Files reaches a sandbox's files as a program of one user would. A path is absolute, or starts with ~/ for that user's home.
// A *RefusedError has the Errno.
type Files struct {
	live    *Live
	user    string
	options wire.FileOptions
}

// Files returns the sandbox's files as user sees them.
func (l *Live) Files(user string) Files { return Files{live: l, user: user} }

// With returns the same files, reached with those options.
func (f Files) With(options wire.FileOptions) Files {
	f.options = options
	return f
}

func (f Files) call(op wire.Op, path string) wire.Call {
	return wire.Call{Op: op, User: f.user, Path: []byte(path), FileOptions: f.options}
}

func (f Files) describe(ctx context.Context, call wire.Call) (wire.FileInfo, error) {
	answer, err := f.live.ask(ctx, call)
	if err != nil {
		return wire.FileInfo{}, err
	}
	return only(answer.Files)
}

// Stat describes a file. It does not follow a symbolic link at the end of the path.
func (f Files) Stat(ctx context.Context, path string) (wire.FileInfo, error) {
	return f.describe(ctx, f.call(wire.OpStat, path))
}

// List returns a page of a directory's files whose names sort after after, and whether there are more.
func (f Files) List(ctx context.Context, dir, after string) (files []wire.FileInfo, more bool, err error) {
	call := f.call(wire.OpList, dir)
	call.After = []byte(after)
	answer, err := f.live.ask(ctx, call)
	return answer.Files[:min(len(answer.Files), wire.ListPage)], answer.More, err
}

// MakeDir makes a directory and those above it. It is no error if the directory is there.
func (f Files) MakeDir(ctx context.Context, path string) (wire.FileInfo, error) {
	return f.describe(ctx, f.call(wire.OpMakeDir, path))
}

// Move renames a file or a directory, and makes the directories above its new name.
func (f Files) Move(ctx context.Context, from, to string) (wire.FileInfo, error) {
	call := f.call(wire.OpMove, from)
	call.To = []byte(to)
	return f.describe(ctx, call)
}

// Remove removes a file, or a directory with all that is in it.
func (f Files) Remove(ctx context.Context, path string) error {
	_, err := f.live.ask(ctx, f.call(wire.OpRemove, path))
	return err
}

// Upload is Sandbox.WriteFile for bytes that need not fit in memory.
func (f Files) Upload(ctx context.Context, path string, mode fs.FileMode, data io.Reader) error {
	return f.UploadWith(ctx, path, mode, nil, data)
}

// UploadWith is Upload for a file that gets extended attributes, named without the AttributePrefix.
func (f Files) UploadWith(ctx context.Context, path string, mode fs.FileMode, attributes map[string][]byte, data io.Reader) error {
	call := f.call(wire.OpUpload, path)
	call.Mode, call.Attributes = mode, attributes
	return f.live.send(ctx, call, data)
}

// Download opens a file for reading from offset, until ctx ends. It follows symbolic links. The caller closes
// the reader, and bounds what it reads: the file may grow, and its size is only the agent's word.
func (f Files) Download(ctx context.Context, path string, offset int64) (wire.FileInfo, io.ReadCloser, error) {
	call := f.call(wire.OpDownload, path)
	call.Offset = offset
	c, answer, err := f.live.begin(ctx, call)
	if err != nil {
		return wire.FileInfo{}, nil, err
	}
	info, err := only(answer.Files)
	if err != nil {
		c.hangUp()
		return wire.FileInfo{}, nil, err
	}
	return info, &download{call: c}, nil
}

type download struct {
	call   *liveCall
	unread []byte
	err    error
}

func (d *download) Read(buffer []byte) (int, error) {
	for len(d.unread) == 0 && d.err == nil {
		d.unread, d.err = d.nextChunk()
	}
	if len(d.unread) == 0 {
		return 0, d.err
	}
	n := copy(buffer, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}

func (d *download) nextChunk() ([]byte, error) {
	frame, err := d.call.conn.Read()
	if err != nil {
		return nil, d.call.explain(err)
	}
	if frame.Kind == wire.KindData {
		return frame.Payload, nil
	}
	if _, err := decodeAnswer(frame); err != nil {
		return nil, err
	}
	return nil, io.EOF
}

func (d *download) Close() error {
	d.call.hangUp()
	return nil
}
