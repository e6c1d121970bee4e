package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"example.com/kiln/sandbox/image/layer"
)

// A layer's ways to delete what lies beneath it.
const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// extractor lays one archive over a tree. Nothing that an archive says reaches
// outside the tree: links are resolved as if it were the root, and os.Root checks again.
type extractor struct {
	root *os.Root
	// whiteouts says that the archive is a layer of an OCI image, which has them.
	whiteouts bool
	// placed holds what this archive has put in the tree, with the directories above it.
	placed map[string]bool
	// skipped holds the devices and pipes that were left out.
	skipped map[string]bool
	tally   tally
}

// extract lays the files that walk visits over the directory tree.
func extract(ctx context.Context, tree string, whiteouts bool, walk func(layer.Visitor) error) error {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	e := &extractor{root: root, whiteouts: whiteouts, placed: map[string]bool{".": true}, skipped: map[string]bool{}}
	return walk(func(header *tar.Header, data io.Reader) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := e.apply(header, data); err != nil {
			return fmt.Errorf("entry %.300q: %w", header.Name, withoutPath(err))
		}
		return nil
	})
}

// withoutPath drops the archive's own unquoted words from a system call's error.
func withoutPath(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// walkTar returns a walk over a tar stream.
func walkTar(stream io.Reader) func(layer.Visitor) error {
	return func(visit layer.Visitor) error {
		archive := tar.NewReader(stream)
		for {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return fmt.Errorf("read tar: %w", err)
			}
			if err := visit(header, archive); err != nil {
				return err
			}
		}
	}
}

var errEscapes = errors.New("the path leaves the image")

func inImage(name string) bool { return filepath.IsLocal("./" + name) }

func (e *extractor) apply(header *tar.Header, data io.Reader) error {
	if err := e.tally.add(header); err != nil {
		return err
	}
	if !inImage(header.Name) {
		return errEscapes
	}
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	name, err := resolveParent(e.root, header.Name)
	if err != nil || name == "." {
		return err
	}
	if e.whiteouts && strings.HasPrefix(path.Base(name), whiteoutPrefix) {
		return e.whiteOut(name)
	}

	if err := makeDirs(e.root, path.Dir(name)); err != nil {
		return err
	}
	e.note(name)
	// Only the permission bits come from the header's mode, which could also name another type of file.
	mode := header.FileInfo().Mode() &^ fs.ModeType
	owned := ownership{Path: []byte(name), UID: idOf(header.Uid), GID: idOf(header.Gid), Mode: mode}
	if header.Typeflag == tar.TypeDir {
		owned.Mode |= fs.ModeDir
		return errors.Join(makeRealDir(e.root, name), setOwnership(e.root, owned))
	}
	if header.Typeflag == tar.TypeLink {
		return e.link(name, header.Linkname)
	}
	if err := e.root.RemoveAll(name); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeSymlink:
		if err := e.root.Symlink(header.Linkname, name); err != nil {
			return err
		}
		owned.Mode = fs.ModeSymlink
		return setOwnership(e.root, owned)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		file, err := e.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, data)
		return errors.Join(err, file.Close(), setOwnership(e.root, owned), e.root.Chtimes(name, header.ModTime, header.ModTime))
	default:
		e.skipped[name] = true
		return nil
	}
}

// idOf gives root a file whose owner no system could have.
func idOf(id int) uint32 {
	if id < 0 || id > math.MaxInt32 {
		return 0
	}
	return uint32(id)
}

func (e *extractor) note(name string) {
	for ; !e.placed[name]; name = path.Dir(name) {
		e.placed[name] = true
	}
}

func (e *extractor) link(name, target string) error {
	if !inImage(target) {
		return errEscapes
	}
	target, err := resolveParent(e.root, target)
	if err != nil || target == name {
		return err
	}
	if err := e.root.RemoveAll(name); err != nil {
		return err
	}
	if err := e.root.Link(target, name); err != nil && !e.skipped[target] {
		return err
	}
	return nil
}

func (e *extractor) whiteOut(marker string) error {
	dir, base := path.Dir(marker), path.Base(marker)
	if base == opaqueMarker {
		e.note(dir)
		return errors.Join(makeDirs(e.root, dir), e.removeLower(dir))
	}
	hidden := strings.TrimPrefix(base, whiteoutPrefix)
	if hidden == "" || hidden == "." || hidden == ".." {
		return errors.New("the whiteout names no file")
	}
	return e.removeLower(path.Join(dir, hidden))
}

// removeLower removes what earlier layers put at and beneath name. A whiteout
// spares its own layer's files, whichever of the two comes first.
func (e *extractor) removeLower(name string) error {
	info, err := e.root.Lstat(name)
	switch {
	case err != nil:
		return nil // There is nothing to remove.
	case !e.placed[name]:
		return e.root.RemoveAll(name)
	case !info.IsDir():
		return nil
	}
	dir, err := e.root.Open(name)
	if err != nil {
		return err
	}
	children, err := dir.Readdirnames(-1)
	_ = dir.Close()
	for _, child := range children {
		err = errors.Join(err, e.removeLower(path.Join(name, child)))
	}
	return err
}
