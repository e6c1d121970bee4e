package agent

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// A file has changed if its ctime is after the sandbox's start. An overlay copies up every directory above a file
// that it changes, which gives those a new ctime too. So only the changed part of an image has to be walked.

// changeScope says where a sandbox's files can change, and since when they can have.
type changeScope struct {
	dirs  []string
	since time.Time
}

// clockLag is the most by which the coarse clock of files' times is behind. A layer's files have their
// modification times as ctimes, so a longer lag would count the last files of a new layer as changes.
const clockLag = 50 * time.Millisecond

func changeScopeOf(hello wire.Hello, since time.Time) changeScope {
	scope := changeScope{dirs: slices.Clone(wire.ScratchDirs), since: since}
	// Links can make one writable directory lie in another, with which it is then saved.
	var writable []string
	for _, dir := range hello.Writable {
		writable = append(writable, resolved(dir))
	}
	for _, dir := range slices.Sorted(slices.Values(writable)) {
		if !slices.ContainsFunc(scope.dirs, func(outer string) bool { return strings.HasPrefix(dir+"/", outer+"/") }) {
			scope.dirs = append(scope.dirs, dir)
		}
	}
	if hello.Disk {
		scope.dirs = []string{"/", wire.ShmDir}
	}
	return scope
}

// asOwner runs work with rights over every file that the sandbox can change.
func (a *agent) asOwner(work func() error) error {
	if a.root {
		return work()
	}
	return jobUser.do(work)
}

func (a *agent) saveChanges(frame wire.Frame) error {
	var request wire.SaveChanges
	if err := frame.Decode(&request); err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(&dataWriter{conn: a.conn, left: request.MaxBytes}, wire.ChunkBytes)
	saver := changeSaver{
		tar: tar.NewWriter(buffer), since: a.changes.since, without: slices.Concat(wire.SystemDirs, request.Without),
		maxBytes: request.MaxBytes, links: map[fileID]string{}, buffer: make([]byte, wire.ChunkBytes),
	}
	return a.asOwner(func() error {
		for _, dir := range a.changes.dirs {
			if slices.Contains(request.Without, dir) {
				continue
			}
			if _, err := saver.save(dir, true); err != nil {
				return err
			}
		}
		if err := saver.tar.Close(); err != nil {
			return err
		}
		return buffer.Flush()
	})
}

// dataWriter sends Data frames, with at most left bytes in all.
type dataWriter struct {
	conn *wire.Conn
	left int64
}

func (w *dataWriter) Write(data []byte) (int, error) {
	w.left -= int64(len(data))
	if w.left < 0 {
		return 0, unix.EFBIG
	}
	return len(data), w.conn.Queue(wire.KindData, data)
}

type fileID struct{ device, inode uint64 }

// changeSaver writes changed files to a tar.
type changeSaver struct {
	tar      *tar.Writer
	since    time.Time
	without  []string
	maxBytes int64
	// links has the first name of each file that has several.
	links  map[fileID]string
	buffer []byte
}

// save writes a file if it has changed or is a top directory, and says whether the file belongs in its directory's listing.
func (s *changeSaver) save(name string, top bool) (listed bool, err error) {
	var status unix.Stat_t
	err = os.NewSyscallError("lstat "+name, unix.Lstat(name, &status))
	if err == nil && !top && time.Unix(status.Ctim.Unix()).Before(s.since) {
		return true, nil
	}
	header := &tar.Header{
		Format: tar.FormatPAX, Name: name, Mode: int64(status.Mode &^ unix.S_IFMT),
		Uid: int(status.Uid), Gid: int(status.Gid), ModTime: time.Unix(status.Mtim.Unix()),
	}
	switch kind := status.Mode & unix.S_IFMT; {
	case err != nil:
	case kind == unix.S_IFDIR:
		err = s.saveDir(header)
	case kind == unix.S_IFREG:
		err = s.saveFile(header, &status)
	case kind == unix.S_IFLNK:
		err = s.saveLink(header)
	case kind == unix.S_IFIFO:
		header.Typeflag = tar.TypeFifo
		err = s.tar.WriteHeader(header)
	default:
		return false, nil // A socket is of no use without its process.
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil // A running process has just removed it.
	}
	return true, err
}

func (s *changeSaver) saveLink(header *tar.Header) (err error) {
	header.Typeflag = tar.TypeSymlink
	header.Linkname, err = os.Readlink(header.Name)
	if err != nil {
		return err
	}
	return s.tar.WriteHeader(header)
}

func (s *changeSaver) saveDir(header *tar.Header) error {
	defer unlock(header, unix.S_IRUSR|unix.S_IXUSR)()
	entries, err := os.ReadDir(header.Name)
	if err != nil {
		return err
	}
	if err := s.tar.WriteHeader(&tar.Header{Format: tar.FormatPAX, Typeflag: tar.TypeDir, Name: header.Name}); err != nil {
		return err
	}
	var listing bytes.Buffer
	for _, entry := range entries {
		name, listed := path.Join(header.Name, entry.Name()), true
		if !slices.Contains(s.without, name) {
			listed, err = s.save(name, false)
		}
		if err != nil {
			return err
		}
		if listed {
			listing.WriteString(entry.Name() + "\x00")
		}
	}
	header.Typeflag, header.Size = wire.ListingType, int64(listing.Len())
	if err := s.tar.WriteHeader(header); err != nil {
		return err
	}
	_, err = listing.WriteTo(s.tar)
	return err
}

func (s *changeSaver) saveFile(header *tar.Header, status *unix.Stat_t) error {
	id := fileID{status.Dev, status.Ino}
	if first, seen := s.links[id]; seen {
		header.Typeflag, header.Linkname = tar.TypeLink, first
		return s.tar.WriteHeader(header)
	}
	if status.Size > s.maxBytes {
		return unix.EFBIG // It is sparse, and reading up to the limit would only take time.
	}
	relock := unlock(header, unix.S_IRUSR)
	// A running process may have swapped the file for a link or a FIFO.
	file, err := os.OpenFile(header.Name, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	relock()
	if err != nil {
		return err
	}
	defer file.Close()
	if status.Nlink > 1 {
		s.links[id] = header.Name
	}
	header.Typeflag, header.Size = tar.TypeReg, status.Size
	if err := s.tar.WriteHeader(header); err != nil {
		return err
	}
	// A file that shrinks meanwhile is filled up with zeros, since its header has promised a size.
	content := io.MultiReader(io.NewSectionReader(file, 0, status.Size), zeros{})
	_, err = io.CopyBuffer(s.tar, io.LimitReader(content, status.Size), s.buffer)
	return err
}

// unlock gives a file's owner the rights that it needs to read the file, until relock is called. Root needs none.
// If it fails, so does the read.
func unlock(header *tar.Header, rights uint32) (relock func()) {
	mode := uint32(header.Mode)
	if mode&rights == rights || unix.Geteuid() == 0 {
		return func() {}
	}
	_ = unix.Chmod(header.Name, mode|rights)
	return func() { _ = unix.Chmod(header.Name, mode) }
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}
