package agent

import (
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

func (a *agent) get(frame wire.Frame) (truncated bool, err error) {
	sender := treeSender{conn: a.conn}
	if err := frame.Decode(&sender.request); err != nil {
		return false, err
	}
	sender.globs = newGlobSet(sender.request.Globs)
	err = a.user.do(func() error {
		root, err := os.OpenRoot(sender.request.Dir)
		if err != nil {
			// The job removed or locked its directory: nothing matches.
			return nil
		}
		defer root.Close()
		return sender.walk(root, "")
	})
	return sender.truncated, err
}

// treeSender sends the files that a request selects, in order of name. The
// request's caps count down. A file that cannot be read is left out like one
// that does not fit; only a broken stream is an error.
type treeSender struct {
	conn      *wire.Conn
	request   wire.Get
	globs     *globSet
	truncated bool
	buffer    []byte
}

const maxPathBytes = 4096

func (s *treeSender) walk(dir *os.Root, prefix string) error {
	entries, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		s.truncated = true
	}
	for _, entry := range entries {
		if s.globs.spent > maxMatching || s.truncated && s.request.MaxFiles == 0 {
			s.truncated = true
			return nil
		}
		name := prefix + entry.Name()
		if len(name) > maxPathBytes {
			s.truncated = true
			continue
		}
		if s.globs.matches(name) {
			if err := s.send(dir, entry.Name(), name); err != nil {
				return err
			}
		}
		if entry.IsDir() && s.globs.mayMatchBeneath(name) {
			if err := s.descend(dir, entry.Name(), name+"/"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *treeSender) descend(dir *os.Root, name, prefix string) error {
	child, err := dir.OpenRoot(name)
	if err != nil {
		s.truncated = true
		return nil
	}
	defer child.Close()
	return s.walk(child, prefix)
}

func (s *treeSender) send(dir *os.Root, base, name string) error {
	info, err := dir.Lstat(base)
	if err != nil {
		s.truncated = true
		return nil
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	// A process that is still running may have swapped the file for a FIFO.
	file, err := dir.OpenFile(base, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		s.truncated = true
		return nil
	}
	defer file.Close()
	entry := wire.Entry{Path: []byte(name), Mode: info.Mode(), Size: info.Size(), ModTime: info.ModTime()}
	return s.sendEntry(entry, io.NewSectionReader(file, 0, entry.Size))
}

// sendEntry sends exactly entry.Size bytes, with zeros for any that content no longer has.
func (s *treeSender) sendEntry(entry wire.Entry, content io.Reader) error {
	if s.request.MaxFiles == 0 || entry.Size > s.request.MaxBytes {
		s.truncated = true
		return nil
	}
	s.request.MaxFiles--
	s.request.MaxBytes -= entry.Size
	if err := s.conn.QueueMessage(wire.KindEntry, entry); err != nil {
		return err
	}
	for left := entry.Size; left > 0; left -= int64(len(s.buffer)) {
		s.buffer = slices.Grow(s.buffer[:0], int(min(left, wire.ChunkBytes)))[:min(left, wire.ChunkBytes)]
		if n, err := io.ReadFull(content, s.buffer); err != nil {
			clear(s.buffer[n:])
			s.truncated = true
		}
		if err := s.conn.Queue(wire.KindData, s.buffer); err != nil {
			return err
		}
	}
	return nil
}
