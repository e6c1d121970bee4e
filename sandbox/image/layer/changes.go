package layer

import (
	"archive/tar"
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/erofs"
	"example.com/kiln/sandbox/wire"
)

// WriteChanges turns what Sandbox.SaveChanges wrote, in a sandbox of that spec, into a file for Spec.Layers.
// After an *InvalidError the changes can still be applied. A FIFO gives one, because gVisor cannot open it in a layer.
func WriteChanges(ctx context.Context, file *os.File, changes io.Reader, spec sandbox.Spec) error {
	beneath, err := OpenSpec(spec)
	if err != nil {
		return err
	}
	defer beneath.Close()
	b := NewBuilder(file, &Budget{MaxBytes: math.MaxInt64})
	err = ReadTar(ctx, changes, func(header *tar.Header, data io.Reader) error {
		if header.Typeflag == tar.TypeFifo {
			return invalid("the changes have a FIFO")
		}
		return b.AddChange(header, data, beneath.Root)
	})
	if err != nil {
		return err
	}
	if err := b.describeImplied(b.root, beneath.Root); err != nil {
		return err
	}
	_, _ = rand.Read(b.writer.UUID[:]) // It never fails.
	return b.writer.Finish(b.root)
}

// AddChange is like Add, for an entry that Sandbox.SaveChanges wrote. beneath is the root that the sandbox started with.
func (b *Builder) AddChange(header *tar.Header, data io.Reader, beneath *File) error {
	// A sparse entry would expand without bound. The agent writes none.
	sparse := slices.ContainsFunc(slices.Collect(maps.Keys(header.PAXRecords)), func(key string) bool { return strings.HasPrefix(key, "GNU.sparse") })
	switch {
	case sparse, header.Typeflag == tar.TypeGNUSparse:
		return invalid("the changes have a sparse entry")
	case header.Typeflag == tar.TypeDir:
		return nil // Its listing follows its files, and describes it.
	case header.Typeflag != wire.ListingType:
		return b.Add(header, data)
	}
	dir := *header
	dir.Typeflag = tar.TypeDir
	if err := b.Add(&dir, nil); err != nil {
		return err
	}
	deleted, err := unlisted(beneath, header.Name, data)
	for _, name := range deleted {
		err = errors.Join(err, b.Delete(path.Join(header.Name, name)))
	}
	return err
}

// unlisted returns the names that a directory had at first, and that its listing lacks.
func unlisted(root *File, dir string, listing io.Reader) ([]string, error) {
	resolved, before, err := root.Resolve(dir)
	if err != nil || before == nil || resolved != path.Join("/", dir) {
		return nil, nil // The directory is new, or has replaced a link.
	}
	files, err := before.ReadDir()
	if err != nil {
		return nil, err
	}
	files = maps.Clone(files)
	for names := bufio.NewReader(listing); len(files) > 0; {
		name, err := names.ReadSlice(0)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, invalid("the changes have a damaged listing")
		}
		delete(files, string(name[:len(name)-1]))
	}
	return slices.Collect(maps.Keys(files)), nil
}

// describeImplied gives the directories that only lead to changes the attributes that they have beneath.
func (b *Builder) describeImplied(dir *erofs.Node, beneath *File) error {
	if beneath == nil || !beneath.IsDir() || !b.implied[dir] {
		return nil
	}
	dir.Attr = beneath.Attr
	for name, child := range dir.Children {
		below, err := beneath.child(name)
		if err == nil {
			err = b.describeImplied(child, below)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
