package image

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// ErrNoLayer says that changes cannot be made a layer. They can still be applied.
var ErrNoLayer = errors.New("the changes cannot be a layer")

// maxLayerFiles bounds the memory that writing a layer takes.
const maxLayerFiles = 500_000

// WriteLayer turns what Sandbox.SaveChanges wrote into a file for Spec.Layer. rootFS is the root that was changed.
// It gives ErrNoLayer for a FIFO, which gVisor cannot open in a layer, for too many files, and for malformed changes.
//
// The changes come from a sandbox. None of their names is ever used as a path on the host.
func WriteLayer(file *os.File, changes io.Reader, rootFS string) error {
	source, err := os.Open(rootFS)
	if err != nil {
		return err
	}
	defer source.Close()
	image, rootID, err := openEROFS(source)
	if err != nil {
		return err
	}
	l := layerWriter{erofsWriter: newEROFSWriter(file), image: image, beneath: map[*node]map[string]uint64{}}
	l.root = l.newDir()
	l.beneath[l.root], err = image.readDir(rootID)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(changes); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return l.finish()
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return fmt.Errorf("%w: %w", ErrNoLayer, err)
		}
		err = l.add(header, archive)
		if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, bufio.ErrBufferFull) {
			return fmt.Errorf("%w: %w", ErrNoLayer, err)
		}
		if err != nil {
			return err
		}
	}
}

type layerWriter struct {
	*erofsWriter
	root  *node
	image *erofs
	// beneath has the image's entries for each directory that the image has too.
	beneath map[*node]map[string]uint64
	entries int
}

func (l *layerWriter) newDir() *node {
	dir := l.newNode(unix.S_IFDIR | 0o755)
	dir.modified = time.Unix(0, 0)
	return dir
}

func (l *layerWriter) add(header *tar.Header, data io.Reader) error {
	if header.Typeflag == tar.TypeDir || header.Typeflag == wire.ListingType {
		dir, err := l.makeDirs(header.Name)
		if err != nil || header.Typeflag == tar.TypeDir {
			return err
		}
		dir.setAttributes(header)
		return l.addWhiteouts(dir, data)
	}
	dir, name, err := l.split(header.Name)
	if err != nil {
		return err
	}
	file, err := l.newFile(header, data)
	if err != nil {
		return err
	}
	return l.link(dir, name, file)
}

func (l *layerWriter) newFile(header *tar.Header, data io.Reader) (*node, error) {
	var file *node
	switch header.Typeflag {
	case tar.TypeLink:
		return l.findFile(header.Linkname)
	case tar.TypeReg:
		// A sparse entry would expand without bound. The agent writes none.
		for key := range header.PAXRecords {
			if strings.HasPrefix(key, "GNU.sparse") {
				return nil, fmt.Errorf("%w: they have a sparse entry", ErrNoLayer)
			}
		}
		file = l.newNode(unix.S_IFREG)
	case tar.TypeSymlink:
		file, data = l.newNode(unix.S_IFLNK), strings.NewReader(header.Linkname)
	default:
		return nil, fmt.Errorf("%w: they have a file of type %q", ErrNoLayer, header.Typeflag)
	}
	file.setAttributes(header)
	return file, l.writeData(file, data)
}

func (l *layerWriter) findFile(name string) (*node, error) {
	dir, base, err := l.split(name)
	if err != nil {
		return nil, err
	}
	file := dir.children[base]
	if file == nil || file.isDir() {
		return nil, fmt.Errorf("%w: a hard link leads to no file", ErrNoLayer)
	}
	return file, nil
}

func (n *node) setAttributes(header *tar.Header) {
	n.mode = n.mode&unix.S_IFMT | uint16(header.Mode&0o7777)
	n.uid, n.gid, n.modified = uint32(header.Uid), uint32(header.Gid), header.ModTime
}

// split returns the directory of a file, which it makes if need be, and the file's own name.
func (l *layerWriter) split(name string) (dir *node, base string, err error) {
	parent, base := path.Split(path.Join("/", name))
	dir, err = l.makeDirs(parent)
	return dir, base, err
}

func (l *layerWriter) makeDirs(name string) (*node, error) {
	if len(name) > unix.PathMax {
		return nil, fmt.Errorf("%w: a path is too long", ErrNoLayer)
	}
	dir := l.root
	for part := range strings.FieldsFuncSeq(path.Join("/", name), func(r rune) bool { return r == '/' }) {
		if child := dir.children[part]; child == nil || !child.isDir() {
			if err := l.makeDir(dir, part); err != nil {
				return nil, err
			}
		}
		dir = dir.children[part]
	}
	return dir, nil
}

func (l *layerWriter) makeDir(parent *node, name string) (err error) {
	dir := l.newDir()
	if id, ok := l.beneath[parent][name]; ok {
		l.beneath[dir], err = l.image.readDir(id)
	}
	return errors.Join(err, l.link(parent, name, dir))
}

func (l *layerWriter) link(dir *node, name string, file *node) error {
	l.entries++
	if l.entries > maxLayerFiles {
		return fmt.Errorf("%w: they have more than %d files", ErrNoLayer, maxLayerFiles)
	}
	// A directory that came and went again and again would take memory each time.
	if old := dir.children[name]; old != nil && old.isDir() {
		return fmt.Errorf("%w: they replace a directory of their own", ErrNoLayer)
	}
	if name == "" || len(name) > unix.NAME_MAX || strings.Contains(name, "\x00") {
		return fmt.Errorf("%w: %w", ErrNoLayer, fs.ErrInvalid)
	}
	// The clone lets go of the whole path, of which name is a part.
	dir.children[strings.Clone(name)] = file
	return nil
}

// addWhiteouts hides each of the image's files that a directory's listing does not name.
// To an overlay, a character device with the number 0 means that a file is deleted.
func (l *layerWriter) addWhiteouts(dir *node, listing io.Reader) error {
	deleted := maps.Clone(l.beneath[dir])
	for names := bufio.NewReader(listing); len(deleted) > 0; {
		name, err := names.ReadSlice(0)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		delete(deleted, string(name[:len(name)-1]))
	}
	for name := range deleted {
		whiteout := l.newNode(unix.S_IFCHR)
		whiteout.modified = dir.modified
		if err := l.link(dir, name, whiteout); err != nil {
			return err
		}
	}
	return nil
}
