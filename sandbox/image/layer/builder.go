package layer

import (
	"archive/tar"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/image/erofs"
)

// Builder writes one layer. Its errors are an *InvalidError, or those of its file and of the data that it is given.
type Builder struct {
	writer *erofs.Writer
	budget *Budget
	files  int
	// root has a whiteout for each name that the layer deletes.
	root *erofs.Node
	// opaque has the directories that hide all beneath them. implied has those that no entry
	// describes, which keep the owner and the mode that they have beneath.
	opaque, implied map[*erofs.Node]bool
}

// NewBuilder starts a layer in an empty file.
func NewBuilder(file *os.File, budget *Budget) *Builder {
	b := &Builder{writer: erofs.NewWriter(file), budget: budget, opaque: map[*erofs.Node]bool{}, implied: map[*erofs.Node]bool{}}
	b.root = newDir(plainDir)
	b.implied[b.root] = true
	return b
}

// fixedTime is the time of all that has none of its own, so that the same source gives the same bytes.
var fixedTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

var plainDir = erofs.Attr{Mode: unix.S_IFDIR | 0o755, ModTime: fixedTime}

func newDir(attr erofs.Attr) *erofs.Node {
	return &erofs.Node{Attr: attr, Children: map[string]*erofs.Node{}}
}

// To an overlay, a character device with the number 0 means that a file is deleted.
func newWhiteout() *erofs.Node {
	return &erofs.Node{Attr: erofs.Attr{Mode: unix.S_IFCHR, ModTime: fixedTime}}
}

func isWhiteout(attr erofs.Attr) bool { return attr.Type() == unix.S_IFCHR }

// Add adds one entry of a tar, in place of any that has its name. A device only hides what lies beneath it.
func (b *Builder) Add(header *tar.Header, data io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	dir, name, err := b.locate(header.Name)
	if err != nil {
		return err
	}
	if header.Typeflag == tar.TypeDir {
		return b.addDir(dir, name, attrOf(header, unix.S_IFDIR))
	}
	if name == "" {
		return invalid("its root is not a directory")
	}
	file, err := b.newFile(header, data)
	if err != nil {
		return err
	}
	return b.link(dir, name, file)
}

func (b *Builder) addDir(parent *erofs.Node, name string, attr erofs.Attr) error {
	dir := parent
	if name != "" {
		dir = parent.Children[name]
	}
	if dir == nil || !dir.IsDir() {
		var err error
		dir, err = b.makeDir(parent, name)
		if err != nil {
			return err
		}
	}
	dir.Attr = attr
	delete(b.implied, dir)
	return nil
}

func (b *Builder) newFile(header *tar.Header, data io.Reader) (*erofs.Node, error) {
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		// A sparse file counts with its holes.
		if err := b.budget.Spend(0, header.Size); err != nil {
			return nil, err
		}
		extent, err := b.writer.WriteData(data)
		return &erofs.Node{Attr: attrOf(header, unix.S_IFREG), Extent: extent}, err
	case tar.TypeSymlink:
		if header.Linkname == "" || len(header.Linkname) >= unix.PathMax {
			return nil, invalid("the link %.300q has no target, or too long a one", header.Name)
		}
		link := &erofs.Node{Attr: attrOf(header, unix.S_IFLNK), Target: header.Linkname}
		link.Mode |= 0o777
		// Targets stay in memory, so long ones count as several files.
		return link, b.count(len(link.Target) / 256)
	case tar.TypeLink:
		dir, name, err := b.locate(header.Linkname)
		if err != nil {
			return nil, err
		}
		file := dir.Children[name]
		if file == nil || file.IsDir() {
			return nil, invalid("the hard link %.300q leads to no file of its layer", header.Name)
		}
		return file, nil
	case tar.TypeFifo:
		return &erofs.Node{Attr: attrOf(header, unix.S_IFIFO)}, nil
	default:
		return newWhiteout(), nil
	}
}

// attrOf takes only the permission bits from the header's mode, which could also name another type of file.
func attrOf(header *tar.Header, kind uint16) erofs.Attr {
	return erofs.Attr{Mode: kind | uint16(header.Mode&0o7777), UID: idOf(header.Uid), GID: idOf(header.Gid), ModTime: header.ModTime}
}

// idOf gives root a file whose owner no system could have.
func idOf(id int) uint32 {
	if id < 0 || id > math.MaxInt32 {
		return 0
	}
	return uint32(id)
}

// Delete hides what lies beneath the layer at a path. It spares the layer's own files, whichever comes first.
func (b *Builder) Delete(file string) error {
	dir, name, err := b.locate(file)
	if err != nil {
		return err
	}
	return b.hide(dir, name)
}

func (b *Builder) hide(dir *erofs.Node, name string) error {
	switch own := dir.Children[name]; {
	case name == "":
		b.opaque[dir] = true
	case own == nil:
		return b.link(dir, name, newWhiteout())
	case own.IsDir():
		b.opaque[own] = true
	}
	return nil
}

// locate returns the directory of a file, which it makes if need be, and the file's own name, which is "" for the root.
// It follows the layer's own links as if the layer were the root.
func (b *Builder) locate(file string) (dir *erofs.Node, name string, err error) {
	if len(file) >= unix.PathMax {
		return nil, "", invalid("a path is longer than the maximum of %d bytes", unix.PathMax-1)
	}
	if !filepath.IsLocal("./" + file) {
		return nil, "", invalid("the path %.300q leaves the image", file)
	}
	rest, name := path.Split(path.Join("/", file))
	trail := []*erofs.Node{b.root}
	for parts, links := 0, 0; rest != ""; parts++ {
		if parts > maxPathParts || links > maxLinks {
			return nil, "", invalid("the path %.300q goes through too many links", file)
		}
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		dir = trail[len(trail)-1]
		switch child := dir.Children[part]; {
		case part == "" || part == ".":
		case part == "..":
			trail = trail[:max(len(trail)-1, 1)]
		case child != nil && child.IsDir():
			trail = append(trail, child)
		case child != nil && child.IsSymlink():
			if path.IsAbs(child.Target) {
				trail = trail[:1]
			}
			rest, links = child.Target+"/"+rest, links+1
		default:
			child, err = b.makeDir(dir, part)
			if err != nil {
				return nil, "", err
			}
			trail = append(trail, child)
		}
	}
	return trail[len(trail)-1], name, nil
}

// makeDir adds an implied directory. If it replaces a file or a whiteout, it hides what those did.
func (b *Builder) makeDir(parent *erofs.Node, name string) (*erofs.Node, error) {
	dir := newDir(plainDir)
	b.implied[dir] = true
	if parent.Children[name] != nil {
		b.opaque[dir] = true
	}
	return dir, b.link(parent, name, dir)
}

func (b *Builder) link(dir *erofs.Node, name string, file *erofs.Node) error {
	if len(name) > unix.NAME_MAX || strings.Contains(name, "\x00") {
		return invalid("%.300q cannot be the name of a file", name)
	}
	// The clone lets go of the whole path, of which name is a part.
	dir.Children[strings.Clone(name)] = file
	return b.count(1)
}

func (b *Builder) count(files int) error {
	b.files += files
	if b.files > maxLayerFiles {
		return invalid("one layer has more than the maximum of %d files", maxLayerFiles)
	}
	return b.budget.Spend(int64(files), 0)
}
