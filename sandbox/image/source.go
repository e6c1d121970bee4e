package image

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/kiln/sandbox/image/layer"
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

// Reference returns the image in a registry that the source names, if it names one.
func (s Source) Reference() (ref string, inRegistry bool) {
	if ref, ok := strings.CutPrefix(s.Ref, "docker://"); ok {
		return ref, true
	}
	_, err := os.Stat(s.Ref)
	return s.Ref, err != nil && !looksLikePath(s.Ref)
}

// Config is what an image says of how to run it.
type Config struct {
	Env           []string
	User, Workdir string
	Shell         []string
}

// ReadSource gives put each layer of a source, lowest first, and returns what the source says of how to run it.
func ReadSource(ctx context.Context, source Source, log *slog.Logger, put func(walk func(layer.Visitor) error) error) (Config, error) {
	if err := checkEnv(source.Env); err != nil {
		return Config{}, err
	}
	scratch, err := os.MkdirTemp("", "kiln-image-")
	if err != nil {
		return Config{}, err
	}
	defer os.RemoveAll(scratch)
	l := &loader{log: log, scratch: scratch, store: scratch, put: func(_ bool, walk func(layer.Visitor) error) error { return put(walk) }}
	info, err := l.load(ctx, source)
	if err != nil {
		return Config{}, fmt.Errorf("read %s: %w", source.Ref, err)
	}
	l.config.Env = mergeEnv(info.Env, source.Env)
	return l.config, nil
}

// loader reads a source.
type loader struct {
	log *slog.Logger
	// scratch is a private directory. store, which has it, is left out of a root directory.
	scratch, store string
	// put takes one layer. whiteouts says that it is a layer of an OCI image.
	put func(whiteouts bool, walk func(layer.Visitor) error) error
	// config has all of an OCI image's configuration but its environment.
	config Config
}

// skipsInRoot leaves out the store, and the kernel's file systems.
func (l *loader) skipsInRoot(name string, info fs.FileInfo) (bool, error) {
	if !info.IsDir() {
		return false, nil
	}
	store, err := os.Stat(l.store)
	return err == nil && os.SameFile(info, store) || name == "proc" || name == "sys" || name == "dev", err
}

// load puts the source's layers, and returns the Source and Env of its Info.
func (l *loader) load(ctx context.Context, source Source) (Info, error) {
	if ref, inRegistry := source.Reference(); inRegistry {
		return l.pull(ctx, ref)
	}
	stat, err := os.Stat(source.Ref)
	if err != nil {
		return Info{}, invalid("%v", withoutPath(err))
	}
	location, err := filepath.Abs(source.Ref)
	if err != nil {
		return Info{}, err
	}

	info := Info{Source: location}
	_, noLayout := os.Stat(filepath.Join(location, layoutMarker))
	switch {
	case stat.Mode().IsRegular():
		info.Env, err = l.loadArchive(ctx, location, source.Tag)
	case !stat.IsDir():
		err = errors.New("it is neither a directory nor a regular file")
	case noLayout == nil:
		info.Env, err = l.loadLayout(location, source.Tag)
	default:
		err = l.put(false, func(visit layer.Visitor) error { return WalkDir(location, l.skipsInRoot, visit) })
	}
	return info, err
}

func looksLikePath(ref string) bool {
	return ref == "" || ref[0] == '/' || ref[0] == '.' || slices.Contains([]string{".tar", ".gz", ".tgz"}, path.Ext(ref))
}

// loadArchive tells the kinds of tar apart by the files at their top.
func (l *loader) loadArchive(ctx context.Context, file, tag string) (env []string, err error) {
	walk := func(visit layer.Visitor) error {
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
		return l.loadSaved(file, tag)
	case layout:
		dir := filepath.Join(l.scratch, "layout")
		if err := os.Mkdir(dir, 0o700); err != nil {
			return nil, err
		}
		if err := extract(ctx, dir, false, regularFilesOf(walk)); err != nil {
			return nil, err
		}
		return l.loadLayout(dir, tag)
	default:
		return nil, l.put(false, walk)
	}
}

// regularFilesOf drops links, for a tree that is then read as part of the host's.
func regularFilesOf(walk func(layer.Visitor) error) func(layer.Visitor) error {
	return func(visit layer.Visitor) error {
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
