package build

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/kiln/jobs/dockerfile"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/worker/layercache"
)

// source is one thing that a COPY or an ADD puts. It has either file or walk.
type source struct {
	// file visits one file, which has name.
	name string
	file func(layer.Visitor) error
	// walk visits what is in a directory or an archive.
	walk      func(layer.Visitor) error
	isArchive bool
}

// findSources returns the sources in order. They can be read until release is called, which the caller does even after an error.
func (s *stage) findSources(ctx context.Context, c copying) (sources []source, release func(), err error) {
	var stacks []*layer.Stack
	release = func() {
		for _, stack := range stacks {
			_ = stack.Close() // It was only read.
		}
	}
	for _, pattern := range c.SourcePaths {
		layers, pattern, unpack, err := s.locate(ctx, c, pattern)
		if err != nil {
			return nil, release, err
		}
		stack, err := layer.Open(layers.Paths(), true)
		if err != nil {
			return nil, release, err
		}
		stacks = append(stacks, stack)
		names, err := glob(stack.Root, pattern)
		if err != nil {
			return nil, release, err
		}
		for _, name := range names {
			found, err := sourceAt(ctx, stack.Root, name, c.from != "", unpack)
			if err != nil {
				return nil, release, err
			}
			sources = append(sources, found)
		}
	}
	for _, heredoc := range c.SourceContents {
		header := &tar.Header{Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(heredoc.Data)), ModTime: time.Now()}
		sources = append(sources, source{name: heredoc.Path, file: func(visit layer.Visitor) error { return visit(header, strings.NewReader(heredoc.Data)) }})
	}
	return sources, release, nil
}

// locate returns the layers that have a source, its pattern there, and whether to unpack it if it is an archive.
func (s *stage) locate(ctx context.Context, c copying, text string) (_ layercache.Layers, pattern string, unpack bool, err error) {
	remote := dockerfile.IsURL(text)
	unpack = c.add != nil && *cmp.Or(c.add.Unpack, new(!remote))
	switch {
	case c.from != "":
		from, err := s.source(ctx, s.parsed.Sources[c.from])
		return from.layers, text, false, err
	case c.add == nil && remote:
		return nil, "", false, failed("COPY cannot fetch a URL; use ADD")
	case dockerfile.IsGit(text) && c.add != nil:
		return nil, "", false, failed("ADD of a git repository is not supported; use RUN git clone")
	case remote:
		fetched, err := s.download(ctx, text, c.add.Checksum)
		return layercache.Layers{fetched}, "*", unpack, err
	case c.add != nil && c.add.Checksum != "":
		return nil, "", false, failed("--checksum applies only to a URL")
	}
	if s.context == nil {
		converted, err := s.keep(s.Layers.Write(s.Layers.NewBudget(), func(builder *layer.Builder) error {
			return layer.ReadArchive(ctx, s.read(ctx, s.spec.Build.Context), builder.Add)
		}))
		if err != nil {
			return nil, "", false, fmt.Errorf("the context: %w", err)
		}
		s.context = &converted
	}
	return layercache.Layers{*s.context}, text, unpack, nil
}

// maxMatches bounds what one pattern matches, which links could otherwise multiply without end.
const maxMatches = 100_000

// glob returns the paths that a pattern matches, in order. Without wildcards, that is the pattern itself.
func glob(root *layer.File, pattern string) ([]string, error) {
	names := []string{"/"}
	wild := false
	for part := range strings.SplitSeq(path.Join("/", pattern)[1:], "/") {
		wild = wild || strings.ContainsAny(part, `*?[\`)
		var longer []string
		for _, dir := range names {
			if !wild {
				longer = append(longer, path.Join(dir, part))
				continue
			}
			matches, err := match(root, dir, part)
			longer = append(longer, matches...)
			if err == nil && len(longer) > maxMatches {
				err = failed("%.200q matches more than the maximum of %d files", pattern, maxMatches)
			}
			if err != nil {
				return nil, err
			}
		}
		names = longer
	}
	return names, nil
}

func match(root *layer.File, dir, pattern string) (names []string, err error) {
	_, found, err := root.Resolve(dir)
	if err != nil || found == nil {
		return nil, err
	}
	files, err := found.ReadDir()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		matches, patternErr := path.Match(pattern, name)
		if patternErr != nil {
			return nil, failed("%.200q is not a valid pattern", pattern)
		}
		if matches {
			names = append(names, path.Join(dir, name))
		}
	}
	return names, err
}

// sourceAt follows a link that has the name itself, but none beneath it. Without keepOwners, root owns the files. An archive's keep theirs.
func sourceAt(ctx context.Context, root *layer.File, name string, keepOwners, unpack bool) (source, error) {
	_, file, err := root.Resolve(name)
	if err != nil {
		return source{}, err
	}
	if file == nil {
		return source{}, failed("there is no %.200q to copy; it may be in .dockerignore", strings.TrimPrefix(name, "/"))
	}
	walk := func(visit layer.Visitor) error {
		return file.Walk(".", func(header *tar.Header, data io.Reader) error {
			if !keepOwners {
				header.Uid, header.Gid = 0, 0
			}
			return visit(header, data)
		})
	}
	switch {
	case file.IsDir():
		return source{walk: walk}, nil
	case unpack && isArchive(ctx, file):
		return source{isArchive: true, walk: func(visit layer.Visitor) error { return layer.ReadArchive(ctx, file.Data(), visit) }}, nil
	}
	return source{name: path.Base(name), file: walk}, nil
}

// isArchive says whether a file begins as a tar does, once it is decompressed.
func isArchive(ctx context.Context, file *layer.File) bool {
	found := errors.New("it has an entry")
	return errors.Is(layer.ReadArchive(ctx, file.Data(), func(*tar.Header, io.Reader) error { return found }), found)
}
