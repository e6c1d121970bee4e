package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"example.com/kiln/sandbox/wire"
)

// Source says what to make an image of.
type Source struct {
	// Ref is the path of an OCI layout, of a root directory, or of a tar (perhaps
	// gzipped) of either or from `docker save`. If there is no such path, or it
	// starts with "docker://", it names an image in a registry.
	Ref string
	// Tag picks an image from a layout or an archive that has several.
	Tag string
	// Env holds NAME=value settings to lay over the image's own.
	Env []string
}

// Add converts source and gives it the name, in place of any image that had it.
// Nothing in the source is executed.
func (s *Store) Add(ctx context.Context, name string, source Source) (Info, error) {
	if err := checkEnv(source.Env); err != nil {
		return Info{}, err
	}
	st, err := s.begin(ctx, name)
	if err != nil {
		return Info{}, err
	}
	defer st.end()

	info, err := st.load(ctx, source)
	if err != nil {
		return Info{}, s.blameFullDisk(ctx, name, fmt.Errorf("read %s: %w", source.Ref, err))
	}
	if entries, _ := os.ReadDir(st.tree()); len(entries) == 0 {
		return Info{}, invalid("%s has no files", source.Ref)
	}
	st.warnOfHiddenFiles()
	info.Env = mergeEnv(info.Env, source.Env)
	if info, err = st.commit(ctx, info); err != nil {
		return Info{}, s.blameFullDisk(ctx, name, fmt.Errorf("convert %s: %w", source.Ref, err))
	}
	return info, nil
}

// load fills the tree, and returns the Source and Env of its Info.
func (st *stage) load(ctx context.Context, source Source) (Info, error) {
	if ref, ok := strings.CutPrefix(source.Ref, "docker://"); ok {
		return st.pull(ctx, ref)
	}
	stat, err := os.Stat(source.Ref)
	if err != nil {
		if looksLikePath(source.Ref) {
			return Info{}, invalid("%v", withoutPath(err))
		}
		return st.pull(ctx, source.Ref)
	}
	location, err := filepath.Abs(source.Ref)
	if err != nil {
		return Info{}, err
	}

	info := Info{Source: location}
	_, noLayout := os.Stat(filepath.Join(location, layoutMarker))
	switch {
	case stat.Mode().IsRegular():
		info.Env, err = st.loadArchive(ctx, location, source.Tag)
	case !stat.IsDir():
		err = errors.New("it is neither a directory nor a regular file")
	case noLayout == nil:
		info.Env, err = st.loadLayout(ctx, location, source.Tag)
	default:
		err = extract(ctx, st.tree(), false, walkDir(location, st.store.dir))
	}
	return info, err
}

func looksLikePath(ref string) bool {
	return ref == "" || ref[0] == '/' || ref[0] == '.' || slices.Contains([]string{".tar", ".gz", ".tgz"}, path.Ext(ref))
}

func (st *stage) warnOfHiddenFiles() {
	root, err := os.OpenRoot(st.tree())
	if err != nil {
		return
	}
	defer root.Close()
	for _, dir := range []string{wire.WorkDir, wire.HomeDir} {
		if entries, _ := fs.ReadDir(root.FS(), dir[1:]); len(entries) > 0 {
			st.store.log.Warn("the image's files here are dropped, as every job gets this directory empty", "image", st.name, "dir", dir)
		}
	}
}

// loadArchive tells the kinds of tar apart by the files at their top.
func (st *stage) loadArchive(ctx context.Context, file, tag string) (env []string, err error) {
	walk := func(visit visitor) error {
		stream, err := openArchive(file)
		if err != nil {
			return err
		}
		defer stream.Close()
		return walkTar(stream)(visit)
	}
	var saved, layout bool
	if err := walk(func(header *tar.Header, _ io.Reader) error {
		saved = saved || header.Name == "manifest.json"
		layout = layout || path.Clean(header.Name) == layoutMarker
		return ctx.Err()
	}); err != nil {
		return nil, err
	}

	switch {
	case saved:
		return st.loadSaved(ctx, file, tag)
	case layout:
		dir := filepath.Join(st.dir, "layout")
		if err := os.Mkdir(dir, 0o700); err != nil {
			return nil, err
		}
		if err := extract(ctx, dir, false, regularFilesOf(walk)); err != nil {
			return nil, err
		}
		return st.loadLayout(ctx, dir, tag)
	default:
		return nil, extract(ctx, st.tree(), false, walk)
	}
}

// regularFilesOf drops links, for a tree that is then read as part of the host's.
func regularFilesOf(walk func(visitor) error) func(visitor) error {
	return func(visit visitor) error {
		return walk(func(header *tar.Header, data io.Reader) error {
			if header.Typeflag != tar.TypeReg {
				return nil
			}
			return visit(header, data)
		})
	}
}

// openArchive opens a tar file, whether it is gzipped or not.
func openArchive(name string) (io.ReadCloser, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	var magic [2]byte
	if _, err := file.ReadAt(magic[:], 0); err != nil || magic != [2]byte{0x1f, 0x8b} {
		return file, nil
	}
	unzipped, err := gzip.NewReader(bufio.NewReader(file))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{unzipped, file}, nil
}

// walkDir returns a walk over a root directory. It leaves out the store, which
// may lie within, and the kernel's file systems.
func walkDir(dir, store string) func(visitor) error {
	return func(visit visitor) error {
		storeInfo, err := os.Stat(store)
		if err != nil {
			return err
		}
		firstNames := map[[2]uint64]string{} // By device and inode.
		// The slash has a link to the directory followed.
		return filepath.WalkDir(dir+"/", func(file string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			name, _ := filepath.Rel(dir, file) // One is beneath the other.
			if info.IsDir() && (os.SameFile(info, storeInfo) || name == "proc" || name == "sys" || name == "dev") {
				return fs.SkipDir
			}
			return visitFile(file, name, info, firstNames, visit)
		})
	}
}

func visitFile(file, name string, info fs.FileInfo, firstNames map[[2]uint64]string, visit visitor) (err error) {
	stat := info.Sys().(*syscall.Stat_t)
	header := &tar.Header{Name: name, Mode: int64(stat.Mode &^ syscall.S_IFMT), ModTime: info.ModTime(), Uid: int(stat.Uid), Gid: int(stat.Gid)}
	id := [2]uint64{stat.Dev, stat.Ino}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case info.Mode().Type() == fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(file); err != nil {
			return err
		}
	case !info.Mode().IsRegular():
		return nil
	case firstNames[id] != "":
		header.Typeflag, header.Linkname = tar.TypeLink, firstNames[id]
	default:
		header.Typeflag, firstNames[id] = tar.TypeReg, name
		data, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			return err
		}
		defer data.Close()
		return visit(header, data)
	}
	return visit(header, bytes.NewReader(nil))
}
