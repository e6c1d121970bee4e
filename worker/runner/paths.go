package runner

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// A job's files and globs are relative to its working directory, or absolute.

// pathOf returns where one of the job's files goes.
func (s *stage) pathOf(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return s.dir + "/" + name
}

// putLayer places a layer. A file with an absolute path is written as a program would write it,
// because an image's directories may be links, which a tree never follows.
func (s *stage) putLayer(ctx context.Context, layer layer) error {
	var absolute []sandbox.File
	err := s.box.PutTree(ctx, layer.dir, func(visit sandbox.Visitor) error {
		return layer.tree(func(entry sandbox.Entry, content io.Reader) error {
			if !path.IsAbs(entry.Path) {
				return visit(entry, content)
			}
			file := sandbox.File{Path: entry.Path, Mode: entry.Mode, Data: make([]byte, entry.Size)}
			_, err := io.ReadFull(content, file.Data)
			absolute = append(absolute, file)
			return err
		})
	})
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok {
		return endWith(jobs.StatusSetupError, "The job's files could not be placed (%s); limits.disk_mb is %d.", refused.Reason, s.spec.DiskBytes>>20)
	}
	if err != nil {
		return err
	}
	for _, file := range absolute {
		if err := s.writeFile(ctx, file.Path, file.Mode, file.Data); err != nil {
			return err
		}
	}
	return nil
}

// fetch returns the regular files that match globs, up to maxBytes and maxFiles in all.
// A file that an absolute glob matches has an absolute path.
func (s *stage) fetch(ctx context.Context, globs []string, maxBytes int64, maxFiles int) (files []sandbox.File, truncated bool, err error) {
	seen := map[string]bool{}
	for _, selection := range selectionsFor(globs) {
		base := selection.Dir
		if base == "" {
			selection.Dir = s.dir
		}
		selection.MaxBytes, selection.MaxFiles = maxBytes, maxFiles-len(files)
		found, cut, err := s.box.Get(ctx, selection)
		if err != nil {
			return nil, false, err
		}
		truncated = truncated || cut
		for _, file := range found {
			if location := path.Join(selection.Dir, file.Path); !seen[location] {
				seen[location] = true
				file.Path = path.Join(base, file.Path)
				files = append(files, file)
				maxBytes -= int64(len(file.Data))
			}
		}
	}
	return files, truncated, nil
}

// selectionsFor groups globs by the directory that they start from, which is "" for the working directory.
func selectionsFor(globs []string) (selections []sandbox.Selection) {
	for _, glob := range globs {
		var dir string
		if path.IsAbs(glob) {
			dir, glob = doublestar.SplitPattern(path.Clean(glob))
		}
		i := slices.IndexFunc(selections, func(selection sandbox.Selection) bool { return selection.Dir == dir })
		if i < 0 {
			i, selections = len(selections), append(selections, sandbox.Selection{Dir: dir})
		}
		selections[i].Globs = append(selections[i].Globs, glob)
	}
	return selections
}
