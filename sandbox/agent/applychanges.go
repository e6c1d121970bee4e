package agent

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// applyChanges reads the whole request even if a file fails, to keep the stream in step. It does not check the
// tar's paths: it has no more rights over files than the job that could have forged them.
func (a *agent) applyChanges() error {
	data := &dataReader{frames: a.frames}
	applier := changeApplier{tar: tar.NewReader(data), root: a.root, buffer: make([]byte, wire.ChunkBytes)}
	failure := a.asOwner(applier.applyAll)
	if _, err := io.Copy(io.Discard, data); err != nil {
		return err
	}
	return failure
}

// dataReader reads the bytes of Data frames, up to an End frame.
type dataReader struct {
	frames <-chan wire.Frame
	unread []byte
	err    error
}

func (r *dataReader) Read(buffer []byte) (int, error) {
	for len(r.unread) == 0 && r.err == nil {
		switch frame := <-r.frames; frame.Kind {
		case wire.KindData:
			r.unread = frame.Payload
		case wire.KindEnd:
			r.err = io.EOF
		default:
			r.err = frame.Unexpected()
		}
	}
	n := copy(buffer, r.unread)
	r.unread = r.unread[n:]
	return n, r.err
}

// changeApplier unpacks what a changeSaver wrote.
type changeApplier struct {
	tar    *tar.Reader
	root   bool
	buffer []byte
}

func (c *changeApplier) applyAll() error {
	for {
		header, err := c.tar.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		err = c.apply(header)
		if errno, ok := errors.AsType[unix.Errno](err); ok {
			err = errno // Its wrapper would repeat the name.
		}
		if err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
	}
}

func (c *changeApplier) apply(header *tar.Header) error {
	var err error
	switch header.Typeflag {
	case tar.TypeDir:
		return ensureDir(header.Name)
	case wire.ListingType:
		err = c.applyListing(header.Name)
	default:
		err = c.replace(header)
	}
	if err != nil || header.Typeflag == tar.TypeLink {
		return err
	}
	return c.setAttributes(header)
}

// ensureDir makes a directory that its owner can fill. Its listing sets the final mode.
func ensureDir(name string) error {
	info, err := os.Lstat(name)
	switch {
	case err != nil:
	case info.IsDir() && info.Mode()&0o700 == 0o700:
		return nil
	case info.IsDir():
		return os.Chmod(name, 0o700)
	default:
		if err := os.Remove(name); err != nil {
			return err
		}
	}
	return os.Mkdir(name, 0o700)
}

// replace tries the common case first, and clears the way only if it must.
func (c *changeApplier) replace(header *tar.Header) error {
	if err := c.create(header); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := os.RemoveAll(header.Name); err != nil {
		return err
	}
	return c.create(header)
}

func (c *changeApplier) create(header *tar.Header) error {
	switch header.Typeflag {
	case tar.TypeLink:
		return os.Link(header.Linkname, header.Name)
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, header.Name)
	case tar.TypeFifo:
		return unix.Mkfifo(header.Name, 0o600)
	}
	// With O_NONBLOCK already set, Go skips four system calls for each file.
	file, err := os.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	// The wrapper hides the file's ReadFrom, which would allocate a buffer for each file.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, c.tar, c.buffer)
	return errors.Join(err, file.Close())
}

// applyListing removes from dir all that its listing does not name.
func (c *changeApplier) applyListing(dir string) error {
	listing, err := io.ReadAll(c.tar)
	if err != nil {
		return err
	}
	expected := map[string]bool{}
	for name := range strings.FieldsFuncSeq(string(listing), func(r rune) bool { return r == 0 }) {
		expected[name] = true
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if expected[entry.Name()] {
			delete(expected, entry.Name())
		} else if err := os.RemoveAll(path.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	if len(expected) > 0 {
		// An overlay with redirect_dir renames a directory of the image without changing the files in it.
		return errors.New("it lacks files that were not saved, because a directory of the image was renamed; copy that instead")
	}
	return nil
}

// setAttributes changes the owner first, since that clears the set-id bits.
func (c *changeApplier) setAttributes(header *tar.Header) error {
	if c.root {
		if err := unix.Lchown(header.Name, header.Uid, header.Gid); err != nil {
			return err
		}
	}
	if header.Typeflag != tar.TypeSymlink {
		if err := unix.Chmod(header.Name, uint32(header.Mode)); err != nil {
			return err
		}
	}
	modified := unix.Timespec{Sec: header.ModTime.Unix(), Nsec: int64(header.ModTime.Nanosecond())}
	return unix.UtimesNanoAt(unix.AT_FDCWD, header.Name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}
