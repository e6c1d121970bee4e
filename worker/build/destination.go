package build

import (
	"archive/tar"
	"io"
	"path"
	"strings"
	"time"

	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/wire"
)

// destination turns files that are put in a stage into the entries of its next layer.
type destination struct {
	// root has the stage's files before that layer.
	root *layer.File
	// owner and mode, if set, replace those of each file.
	owner *wire.IDs
	mode  *int64
	visit layer.Visitor
	// dirs has the directories that are known to exist.
	dirs map[string]bool
}

// makeDirs makes a directory whose path has no links, and those above it.
func (d *destination) makeDirs(dir string) error {
	if d.dirs[dir] {
		return nil
	}
	d.dirs[dir] = true
	_, existing, err := d.root.Resolve(dir)
	switch {
	case err != nil, existing != nil && existing.IsDir():
		return err
	case existing != nil:
		return failed("%.200s is not a directory", dir)
	}
	if err := d.makeDirs(path.Dir(dir)); err != nil {
		return err
	}
	header := &tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755, ModTime: time.Now()}
	d.setOwner(header)
	return d.visit(header, strings.NewReader(""))
}

func (d *destination) setOwner(header *tar.Header) {
	if d.owner != nil {
		header.Uid, header.Gid = int(d.owner.UID), int(d.owner.GID)
	}
}

// place returns where a file with that name lands. It follows the stage's links to the file's directory, and for a directory to itself.
func (d *destination) place(name string, isDir bool) (string, error) {
	resolved, existing, err := d.root.Resolve(name)
	if err == nil && isDir && existing != nil && existing.IsDir() {
		return resolved, nil
	}
	dir, _, err := d.root.Resolve(path.Dir(name))
	own := path.Join(dir, path.Base(name))
	if err == nil && own == resolved && existing != nil && existing.IsDir() {
		return "", failed("%.200s is a directory, which a file cannot replace", name)
	}
	return own, err
}

// put puts one file at an absolute path.
func (d *destination) put(name string, source *tar.Header, data io.Reader) (err error) {
	header := *source
	header.Name, err = d.place(name, header.Typeflag == tar.TypeDir)
	if err != nil {
		return err
	}
	if err := d.makeDirs(path.Dir(header.Name)); err != nil {
		return err
	}
	d.dirs[header.Name] = header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeSymlink
	d.setOwner(&header)
	if d.mode != nil {
		header.Mode = *d.mode
	}
	return d.visit(&header, data)
}

// putTree puts the entries that walk visits beneath dir, which keeps its own owner and mode.
func (d *destination) putTree(dir string, walk func(layer.Visitor) error) error {
	if err := d.makeDirs(dir); err != nil {
		return err
	}
	beneath := func(name string) string { return path.Join(dir, path.Join("/", name)) }
	return walk(func(header *tar.Header, data io.Reader) (err error) {
		if beneath(header.Name) == dir || header.Typeflag == tar.TypeXGlobalHeader {
			return nil
		}
		if header.Typeflag == tar.TypeLink {
			header.Linkname, err = d.place(beneath(header.Linkname), false)
		}
		if err != nil {
			return err
		}
		return d.put(beneath(header.Name), header, data)
	})
}
