package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"example.com/kiln/sandbox/wire"
)

// Entry is a regular file, a directory or a symbolic link, by its Mode. wire.Entry says what its fields mean.
type Entry struct {
	// Path is relative, with forward slashes.
	Path    string
	Mode    fs.FileMode
	Link    string
	Size    int64
	ModTime time.Time
}

// Visitor takes one entry with its Size bytes, which it need not read.
type Visitor func(entry Entry, content io.Reader) error

// Tree gives its entries to visit in order, and stops at the first error. It need not fit in memory.
type Tree func(visit Visitor) error

// File is an entry that is held in memory.
type File struct {
	Path    string
	Mode    fs.FileMode
	Link    string
	Data    []byte
	ModTime time.Time
}

// TreeOf returns files as a tree.
func TreeOf(files []File) Tree {
	return func(visit Visitor) error {
		for _, file := range files {
			entry := Entry{Path: file.Path, Mode: file.Mode, Link: file.Link, Size: int64(len(file.Data)), ModTime: file.ModTime}
			if err := visit(entry, bytes.NewReader(file.Data)); err != nil {
				return err
			}
		}
		return nil
	}
}

// Put is PutTree for files in memory.
func (s *Sandbox) Put(ctx context.Context, dir string, files []File) error {
	if len(files) == 0 {
		return nil
	}
	return s.PutTree(ctx, dir, TreeOf(files))
}

// PutTree places a tree beneath dir, making directories as needed and replacing
// what is there. A *RefusedError says that an entry did not fit or could not be written.
func (s *Sandbox) PutTree(ctx context.Context, dir string, tree Tree) error {
	return s.put(ctx, wire.Put{Dir: dir}, tree)
}

// MergeTree is PutTree for a directory that holds someone's work. Like tar, it
// refuses to replace a directory that is not empty.
func (s *Sandbox) MergeTree(ctx context.Context, dir string, tree Tree) error {
	return s.put(ctx, wire.Put{Dir: dir, KeepDirs: true}, tree)
}

func (s *Sandbox) put(ctx context.Context, request wire.Put, tree Tree) error {
	var buffer []byte
	queue := func(entry Entry, content io.Reader) error {
		message := wire.Entry{Path: []byte(entry.Path), Mode: entry.Mode, Link: []byte(entry.Link), ModTime: entry.ModTime}
		// Archives give 1970 for no time, which tools that write zip files refuse.
		if entry.ModTime.Unix() <= 0 || entry.ModTime.Year() > 2200 {
			message.ModTime = time.Time{}
		}
		err := s.conn.QueueMessage(wire.KindEntry, message)
		for left := entry.Size; left > 0 && err == nil; left -= wire.ChunkBytes {
			size := min(left, wire.ChunkBytes)
			if int64(len(buffer)) < size {
				buffer = make([]byte, size)
			}
			_, err = io.ReadFull(content, buffer[:size])
			if err == nil {
				err = s.conn.Queue(wire.KindData, buffer[:size])
			}
		}
		return err
	}
	_, err := s.request(ctx, func() error {
		if err := s.conn.QueueMessage(wire.KindPut, request); err != nil {
			return err
		}
		if err := tree(queue); err != nil {
			return err
		}
		return s.conn.Write(wire.KindEnd, nil)
	}, nil)
	return err
}

// Selection picks files to fetch, and bounds them.
type Selection = wire.Get

// Get is GetTree into memory.
func (s *Sandbox) Get(ctx context.Context, selection Selection) (files []File, truncated bool, err error) {
	truncated, err = s.GetTree(ctx, selection, func(entry Entry, content io.Reader) error {
		file := File{Path: entry.Path, Mode: entry.Mode, Link: entry.Link, Data: make([]byte, entry.Size), ModTime: entry.ModTime}
		_, err := io.ReadFull(content, file.Data)
		files = append(files, file)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	return files, truncated, nil
}

// GetTree fetches files. Those that would pass the selection's caps, or cannot
// be read, are left out, and truncated says so.
func (s *Sandbox) GetTree(ctx context.Context, selection Selection, visit Visitor) (truncated bool, err error) {
	receiver := treeReceiver{conn: s.conn, allowed: selection, seen: map[string]bool{}, visit: visit}
	done, err := s.request(ctx, func() error { return s.conn.Send(wire.KindGet, selection) }, receiver.receive)
	return done.Truncated, err
}

// treeReceiver checks that the agent sends only what a selection allows. The selection's caps count down as entries arrive.
type treeReceiver struct {
	conn    *wire.Conn
	allowed Selection
	seen    map[string]bool
	visit   Visitor

	// unread is the rest of the last Data frame, and left what the entry has beyond it.
	unread []byte
	left   int64
}

func (r *treeReceiver) receive(frame wire.Frame) error {
	if frame.Kind != wire.KindEntry {
		return frame.Unexpected()
	}
	var message wire.Entry
	if err := frame.Decode(&message); err != nil {
		return err
	}
	entry := Entry{Path: string(message.Path), Mode: message.Mode, Link: string(message.Link), Size: message.Size, ModTime: message.ModTime}
	if err := r.admit(entry); err != nil {
		return fmt.Errorf("%w: %s", wire.ErrProtocol, err.Error())
	}
	entry.Mode &= fs.ModePerm
	r.left = entry.Size
	if err := r.visit(entry, r); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, r)
	return err
}

func (r *treeReceiver) admit(entry Entry) error {
	const maxPathBytes = 4096
	switch {
	case r.allowed.MaxFiles <= 0 || entry.Size < 0 || entry.Size > r.allowed.MaxBytes:
		return errors.New("more than was asked for")
	case len(entry.Path) > maxPathBytes || r.seen[entry.Path],
		!filepath.IsLocal(entry.Path) || filepath.Clean(entry.Path) != entry.Path || entry.Path == ".":
		return errors.New("bad path")
	case !entry.Mode.IsRegular() || entry.Link != "":
		return errors.New("bad file type")
	}
	r.allowed.MaxFiles--
	r.allowed.MaxBytes -= entry.Size
	r.seen[entry.Path] = true
	return nil
}

// Read returns the bytes of the current entry.
func (r *treeReceiver) Read(buffer []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.left == 0 {
			return 0, io.EOF
		}
		frame, err := r.conn.Read()
		if err != nil {
			return 0, fmt.Errorf("file cut short: %w", err)
		}
		if frame.Kind != wire.KindData || len(frame.Payload) == 0 || int64(len(frame.Payload)) > r.left {
			return 0, frame.Unexpected()
		}
		r.unread, r.left = frame.Payload, r.left-int64(len(frame.Payload))
	}
	n := copy(buffer, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Mark notes the files in the scratch directories as the state for Reset to return to.
func (s *Sandbox) Mark(ctx context.Context) error {
	_, err := s.request(ctx, func() error { return s.conn.Write(wire.KindMark, nil) }, nil)
	return err
}

// Reset removes the files made since Mark. If a marked file was changed it
// removes them all and reports wiped: the caller puts them back and marks again.
func (s *Sandbox) Reset(ctx context.Context) (wiped bool, err error) {
	done, err := s.request(ctx, func() error { return s.conn.Write(wire.KindReset, nil) }, nil)
	return done.Wiped, err
}
