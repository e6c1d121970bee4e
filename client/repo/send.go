package repo

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

// base is an archive of a directory that was uploaded, with the sum of each file in it.
type base struct {
	Blob string
	Sums map[string]string
}

// maxOverlayBytes is the size of the changes above which uploading a new base is cheaper than resending them.
const maxOverlayBytes = 4 << 20

// Attach makes the tree the job's files, and returns how many bytes that takes
// to send. If the server still has an earlier state of the directory, only the
// difference goes. Attach keeps a record of that state in the user's cache directory.
func (t *Tree) Attach(ctx context.Context, kiln *client.Client, job *jobs.Job) (sent int, err error) {
	if known := t.loadBase(); known.Blob != "" {
		changed, removed := t.since(known)
		overlay, err := t.pack(changed)
		if err != nil {
			return 0, err
		}
		has, err := kiln.HasBlob(ctx, known.Blob)
		if err != nil {
			return 0, err
		}
		if has && len(overlay) <= maxOverlayBytes {
			job.Archive, job.Overlay, job.Remove = &jobs.Content{Blob: known.Blob}, &jobs.Content{Data: overlay}, removed
			return len(overlay), nil
		}
	}

	whole, err := t.pack(slices.Sorted(maps.Keys(t.files)))
	if err != nil {
		return 0, err
	}
	uploaded := base{Sums: map[string]string{}}
	uploaded.Blob, err = kiln.PutBlob(ctx, whole)
	if err != nil {
		return 0, err
	}
	for name, file := range t.files {
		uploaded.Sums[name] = file.sum()
	}
	_ = t.saveBase(uploaded) // At worst, all is sent again.
	job.Archive = &jobs.Content{Blob: uploaded.Blob}
	return len(whole), nil
}

// since returns the names of the files that differ from a base.
func (t *Tree) since(known base) (changed, removed []string) {
	for name, file := range t.files {
		if known.Sums[name] != file.sum() {
			changed = append(changed, name)
		}
	}
	for name := range known.Sums {
		if _, kept := t.files[name]; !kept {
			removed = append(removed, name)
		}
	}
	slices.Sort(changed)
	slices.Sort(removed)
	return changed, removed
}

// pack returns a tar.gz with no times or owners, so that equal files make an equal blob on any machine.
func (t *Tree) pack(names []string) ([]byte, error) {
	var packed bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	writer := tar.NewWriter(compressor)
	for _, name := range names {
		file := t.files[name]
		header := tar.Header{Name: name, Mode: int64(file.mode.Perm()), Size: int64(len(file.data))}
		if file.mode.Type() == fs.ModeSymlink {
			header.Typeflag, header.Linkname, header.Size = tar.TypeSymlink, string(file.data), 0
		}
		if err := writer.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.data[:header.Size]); err != nil {
			return nil, err
		}
	}
	err = errors.Join(writer.Close(), compressor.Close())
	return packed.Bytes(), err
}

func (t *Tree) basePath() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "kiln", "repos", strings.TrimPrefix(jobs.Digest([]byte(t.dir)), "sha256:")), err
}

// loadBase returns a zero base if it has none that it can read.
func (t *Tree) loadBase() base {
	var known base
	path, err := t.basePath()
	if err != nil {
		return base{}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return base{}
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&known); err != nil {
		return base{}
	}
	return known
}

// saveBase replaces the file atomically, since other runs may be reading it.
func (t *Tree) saveBase(known base) error {
	path, err := t.basePath()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(gob.NewEncoder(file).Encode(known), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
