package layer

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"example.com/kiln/sandbox/image/erofs"
)

// File is a file of a Stack. It is not safe for concurrent use.
type File struct {
	erofs.Attr
	Size int64

	// id is zero for a file that kiln has put in the stack, which then has text.
	id   erofs.ID
	text []byte
	// sources has the file in each layer that contributes to it, topmost first. Only a directory has several.
	sources []source
	// children is nil until the directory is read. edited says that it differs from what sources give.
	children map[string]*File
	edited   bool
	// showsWhiteouts lists whiteouts as files, here and beneath.
	showsWhiteouts bool
}

// source is a file in one layer. marks is the same directory in the layer's marks, if it is there.
type source struct{ files, marks erofs.File }

func newFile(top source) *File {
	return &File{Attr: top.files.Attr, Size: top.files.Size, id: top.files.ID, sources: []source{top}}
}

// Data returns a new reader of a regular file's bytes.
func (f *File) Data() io.Reader {
	if len(f.sources) == 0 {
		return bytes.NewReader(f.text)
	}
	return f.sources[0].files.Data()
}

// Readlink returns a symbolic link's target.
func (f *File) Readlink() (string, error) {
	target, err := io.ReadAll(f.Data())
	return string(target), err
}

// ReadDir returns a directory's files by their names. Any other file has none. The caller must not change the map.
func (f *File) ReadDir() (_ map[string]*File, err error) {
	f.children, err = f.peekDir()
	return f.children, err
}

// peekDir is like ReadDir, but does not keep what it reads, so that a walk over a whole image takes little memory.
func (f *File) peekDir() (map[string]*File, error) {
	if f.children != nil || !f.IsDir() {
		return f.children, nil
	}
	children, hidden := map[string]*File{}, map[string]bool{}
	for _, layer := range f.sources {
		files, err := layer.files.ReadDir()
		if err != nil {
			return nil, err
		}
		marks, err := layer.marks.ReadDir()
		if err != nil {
			return nil, err
		}
		for name, file := range files {
			switch above, found := children[name], (source{file, marks[name]}); {
			case hidden[name], isWhiteout(file.Attr) && !f.showsWhiteouts:
			case above == nil:
				children[name] = newFile(found)
				children[name].showsWhiteouts = f.showsWhiteouts
			case file.IsDir():
				above.sources = append(above.sources, found)
			}
			hidden[name] = hidden[name] || !file.IsDir()
		}
		if _, opaque := marks[opaqueMark]; opaque {
			break
		}
		for name, mark := range marks {
			hidden[name] = hidden[name] || !mark.IsDir()
		}
	}
	for _, child := range children {
		if err := child.inheritAttr(); err != nil {
			return nil, err
		}
	}
	return children, nil
}

// inheritAttr gives a directory the attributes that it has in the topmost layer which describes it.
func (f *File) inheritAttr() error {
	if len(f.sources) < 2 {
		return nil
	}
	for _, layer := range f.sources {
		marks, err := layer.marks.ReadDir()
		if err != nil {
			return err
		}
		if _, implied := marks[impliedMark]; !implied {
			f.Attr = layer.files.Attr
			break
		}
	}
	return nil
}

// Resolve follows the symbolic links in name as a process whose root is f would. It returns the
// absolute path that has none, and the file there, which is nil if it does not exist.
func (f *File) Resolve(name string) (resolved string, file *File, err error) {
	resolved = "/"
	trail := []*File{f}
	for rest, links := name, 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		if part == "" || part == "." {
			continue
		}
		if part == ".." {
			resolved, trail = path.Dir(resolved), trail[:max(len(trail)-1, 1)]
			continue
		}
		child, err := trail[len(trail)-1].child(part)
		if err != nil {
			return "", nil, err
		}
		if child == nil || !child.IsSymlink() {
			resolved, trail = path.Join(resolved, part), append(trail, child)
			continue
		}
		links++
		if links > maxLinks {
			return "", nil, invalid("%v", &fs.PathError{Op: "follow", Path: name, Err: syscall.ELOOP})
		}
		target, err := child.Readlink()
		if err != nil {
			return "", nil, err
		}
		if path.IsAbs(target) {
			resolved, trail = "/", trail[:1]
		}
		rest = target + "/" + rest
	}
	return resolved, trail[len(trail)-1], nil
}

// child returns a file of a directory, or nil. f may be nil.
func (f *File) child(name string) (*File, error) {
	if f == nil {
		return nil, nil
	}
	children, err := f.ReadDir()
	return children[name], err
}

// maxTextBytes bounds a file that kiln reads itself, such as /etc/passwd.
const maxTextBytes = 16 << 20

// ReadFile returns the bytes of the regular file at name beneath f, or nil if there is none.
func (f *File) ReadFile(name string) ([]byte, error) {
	_, file, err := f.Resolve(name)
	if err != nil || file == nil || file.Type() != syscall.S_IFREG {
		return nil, err
	}
	if file.Size > maxTextBytes {
		return nil, invalid("its %s is larger than the maximum of %d MiB", name, maxTextBytes>>20)
	}
	return io.ReadAll(file.Data())
}
