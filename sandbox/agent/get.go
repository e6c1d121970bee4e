package agent

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

func (a *agent) get(frame wire.Frame) (truncated bool, err error) {
	sender := treeSender{conn: a.conn}
	if err := frame.Decode(&sender.request); err != nil {
		return false, err
	}
	for i, glob := range sender.request.Globs {
		sender.request.Globs[i] = path.Clean(glob)
	}
	err = asJob(func() error {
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
	truncated bool
	buffer    []byte
}

const maxPathBytes = 4096

func (s *treeSender) walk(dir *os.Root, prefix string) error {
	entries, err := fs.ReadDir(dir.FS(), ".")
	s.truncated = s.truncated || err != nil
	for _, entry := range entries {
		name := prefix + entry.Name()
		if len(name) > maxPathBytes {
			s.truncated = true
			continue
		}
		if s.matches(name) {
			if err := s.send(dir, entry, name); err != nil {
				return err
			}
		}
		if entry.IsDir() && s.mayMatchBeneath(name) {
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

func (s *treeSender) matches(name string) bool {
	return slices.ContainsFunc(s.request.Globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}

// mayMatchBeneath spares the walk directories such as node_modules that no glob can reach.
func (s *treeSender) mayMatchBeneath(dir string) bool {
	parts := strings.Split(dir, "/")
	return slices.ContainsFunc(s.request.Globs, func(glob string) bool {
		segments := strings.Split(glob, "/")
		for i, part := range parts {
			if segments[i] == "**" || strings.Contains(segments[i], "{") {
				return true
			}
			if i == len(segments)-1 || !doublestar.MatchUnvalidated(segments[i], part) {
				return false
			}
		}
		return true
	})
}

func (s *treeSender) send(dir *os.Root, entry fs.DirEntry, name string) error {
	switch {
	case entry.Type().IsRegular():
		return s.sendFile(dir, entry.Name(), name)
	case !s.request.Tree || !entry.IsDir() && entry.Type() != fs.ModeSymlink:
		return nil
	}
	info, err := dir.Lstat(entry.Name())
	var link string
	if err == nil && !entry.IsDir() {
		link, err = dir.Readlink(entry.Name())
	}
	if !s.admit(0, err) {
		return nil
	}
	return s.conn.QueueMessage(wire.KindEntry, wire.Entry{Path: []byte(name), Mode: info.Mode(), Link: []byte(link)})
}

// admit counts a file against the caps, or notes that it is left out.
func (s *treeSender) admit(size int64, err error) bool {
	if err != nil || s.request.MaxFiles == 0 || size > s.request.MaxBytes {
		s.truncated = true
		return false
	}
	s.request.MaxFiles--
	s.request.MaxBytes -= size
	return true
}

func (s *treeSender) sendFile(dir *os.Root, base, name string) error {
	// A process that is still running may have swapped the file for a FIFO.
	file, err := dir.OpenFile(base, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		s.truncated = true
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		s.truncated = true
		return nil
	}
	if !s.admit(info.Size(), nil) {
		return nil
	}
	if err := s.conn.QueueMessage(wire.KindEntry, wire.Entry{Path: []byte(name), Mode: info.Mode()}); err != nil {
		return err
	}
	if s.buffer == nil {
		s.buffer = make([]byte, wire.ChunkBytes)
	}
	content := io.LimitReader(file, info.Size())
	for {
		n, err := content.Read(s.buffer)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.conn.Queue(wire.KindData, s.buffer[:n]); err != nil {
			return err
		}
	}
}
