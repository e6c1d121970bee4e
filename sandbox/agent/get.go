package agent

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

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
	} else if !s.request.Since.IsZero() {
		if err := s.sendListing(dir, path.Clean(prefix), entries); err != nil {
			return err
		}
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

func (s *treeSender) changed(info fs.FileInfo) bool {
	status, ok := info.Sys().(*syscall.Stat_t)
	return !ok || !time.Unix(status.Ctim.Unix()).Before(s.request.Since)
}

// sendListing sends a directory that has changed, with the names that it has now.
func (s *treeSender) sendListing(dir *os.Root, name string, entries []fs.DirEntry) error {
	info, err := dir.Stat(".")
	if err != nil || !s.changed(info) {
		return nil
	}
	listing := []byte{0} // Never empty, which would mean no listing.
	for _, entry := range entries {
		listing = append(append(listing, entry.Name()...), 0)
	}
	return s.sendEntry(wire.Entry{Path: []byte(name), Mode: info.Mode(), Size: int64(len(listing))}, bytes.NewReader(listing))
}

func (s *treeSender) send(dir *os.Root, base, name string) error {
	info, err := dir.Lstat(base)
	if err != nil {
		s.truncated = true
		return nil
	}
	entry := wire.Entry{Path: []byte(name), Mode: info.Mode(), ModTime: info.ModTime()}
	switch {
	case !s.changed(info):
		return nil
	case info.Mode().IsRegular():
		// A process that is still running may have swapped the file for a FIFO.
		file, err := dir.OpenFile(base, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			s.truncated = true
			return nil
		}
		defer file.Close()
		entry.Size = info.Size()
		return s.sendEntry(entry, io.NewSectionReader(file, 0, entry.Size))
	case s.request.Tree && info.IsDir() && s.request.Since.IsZero():
		return s.sendEntry(entry, nil)
	case s.request.Tree && info.Mode().Type() == fs.ModeSymlink:
		link, err := dir.Readlink(base)
		if err == nil {
			entry.Link = []byte(link)
			return s.sendEntry(entry, nil)
		}
		s.truncated = true
	}
	return nil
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
