package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"example.com/kiln/sandbox/wire"
)

// File is a regular file, a directory or a symbolic link, by its Mode.
type File struct {
	// Path is relative, with forward slashes.
	Path string
	Mode fs.FileMode
	Data []byte
	Link string
}

// Put places files beneath dir, making directories as needed and replacing what
// is there. A *RefusedError says that one did not fit or could not be written.
func (s *Sandbox) Put(ctx context.Context, dir string, files []File) error {
	if len(files) == 0 {
		return nil
	}
	_, err := s.request(ctx, func() error {
		if err := s.conn.QueueMessage(wire.KindPut, wire.Put{Dir: dir}); err != nil {
			return err
		}
		for _, file := range files {
			if err := s.queueFile(file); err != nil {
				return err
			}
		}
		return s.conn.Write(wire.KindEnd, nil)
	}, nil)
	return err
}

func (s *Sandbox) queueFile(file File) error {
	entry := wire.Entry{Path: []byte(file.Path), Mode: file.Mode, Link: []byte(file.Link)}
	if err := s.conn.QueueMessage(wire.KindEntry, entry); err != nil {
		return err
	}
	for chunk := range slices.Chunk(file.Data, wire.ChunkBytes) {
		if err := s.conn.Queue(wire.KindData, chunk); err != nil {
			return err
		}
	}
	return nil
}

// Selection picks files to fetch, and bounds them.
type Selection = wire.Get

// Get fetches files. Those that would pass the selection's caps are left out
// whole, and truncated says so.
func (s *Sandbox) Get(ctx context.Context, selection Selection) (files []File, truncated bool, err error) {
	receiver := fileReceiver{selection: selection, seen: map[string]bool{}}
	done, err := s.request(ctx, func() error { return s.conn.Send(wire.KindGet, selection) }, receiver.receive)
	if err != nil {
		return nil, false, err
	}
	return receiver.files, done.Truncated, nil
}

// fileReceiver rebuilds files from an agent's frames, holding it to the selection.
type fileReceiver struct {
	selection Selection
	files     []File
	seen      map[string]bool
	bytes     int64
}

const maxPathBytes = 4096

func (r *fileReceiver) receive(frame wire.Frame) error {
	switch {
	case frame.Kind == wire.KindEntry:
		var entry wire.Entry
		if err := frame.Decode(&entry); err != nil {
			return err
		}
		return r.begin(File{Path: string(entry.Path), Mode: entry.Mode, Link: string(entry.Link)})
	case frame.Kind == wire.KindData && len(r.files) > 0:
		if r.bytes += int64(len(frame.Payload)); r.bytes > r.selection.MaxBytes {
			return fmt.Errorf("%w: more bytes than were asked for", wire.ErrProtocol)
		}
		last := &r.files[len(r.files)-1]
		last.Data = append(last.Data, frame.Payload...)
		return nil
	default:
		return frame.Unexpected()
	}
}

func (r *fileReceiver) begin(file File) error {
	kind := file.Mode.Type()
	switch {
	case len(r.files) >= r.selection.MaxFiles:
		return fmt.Errorf("%w: more files than were asked for", wire.ErrProtocol)
	case len(file.Path) > maxPathBytes || len(file.Link) > maxPathBytes || r.seen[file.Path],
		!filepath.IsLocal(file.Path) || filepath.Clean(file.Path) != file.Path:
		return fmt.Errorf("%w: bad path", wire.ErrProtocol)
	case kind != 0 && (!r.selection.Tree || kind != fs.ModeDir && kind != fs.ModeSymlink):
		return fmt.Errorf("%w: bad file type", wire.ErrProtocol)
	}
	file.Mode &= fs.ModeType | fs.ModePerm
	r.seen[file.Path] = true
	r.files = append(r.files, file)
	return nil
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
