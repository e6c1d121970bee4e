package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/kiln/internal/filecache"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/store"
	"example.com/kiln/worker/layercache"
	"example.com/kiln/worker/pull"
)

// A snapshot in the bucket is an object for each of its files, and for each part of its image. A worker's directory for it is only a copy.

// snapshotFilesAtOnce is how many files of a snapshot are transferred at a time.
const snapshotFilesAtOnce = 3

// upload puts the snapshot in dir in the bucket. Its error may be store.ErrNoBucket.
func (s *snapshots) upload(ctx context.Context, dir string, image sandbox.Image) (*store.SnapshotManifest, error) {
	if url, err := s.store.BucketURL(ctx); err != nil || url == "" {
		return nil, errors.Join(err, store.ErrNoBucket)
	}
	manifest := &store.SnapshotManifest{Files: map[string]string{}, Image: image.Name, ImageDigest: image.Digest, Env: image.Env, Layers: image.LayerDigests}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(snapshotFilesAtOnce)
	group.Go(func() (err error) {
		manifest.Root, err = s.uploadImage(ctx, image)
		return err
	})
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == snapshotImage {
			return err
		}
		group.Go(func() error {
			digest, size, err := s.uploadFile(ctx, filepath.Join(dir, name))
			mu.Lock()
			defer mu.Unlock()
			manifest.Files[name], manifest.Bytes = digest, manifest.Bytes+size
			return err
		})
		return nil
	})
	if err := errors.Join(err, group.Wait()); err != nil {
		return nil, err
	}
	return manifest, nil
}

// uploadImage returns the object of a host's own image, or "" for an image of layers. Either is uploaded only once for the fleet.
func (s *snapshots) uploadImage(ctx context.Context, image sandbox.Image) (root string, err error) {
	for _, digest := range image.LayerDigests {
		layer, err := s.layers.Open(ctx, digest, io.Discard)
		if err != nil {
			return "", err
		}
		if err := errors.Join(s.layers.Share(ctx, layer), layer.Close()); err != nil {
			return "", err
		}
	}
	if len(image.LayerDigests) > 0 {
		return "", nil
	}
	key := layercache.Key("root", image.Digest)
	if root, err := s.store.SharedFile(ctx, key); !errors.Is(err, store.ErrNotFound) {
		return root, err
	}
	root, _, err = s.uploadFile(ctx, s.Images.RootOf(image))
	if err != nil {
		return "", err
	}
	return root, s.store.ShareFile(ctx, key, root)
}

func (s *snapshots) uploadFile(ctx context.Context, path string) (digest string, size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	return s.store.PutFile(ctx, file)
}

// download is the pull of a snapshot. It fetches only what this worker's copy lacks.
func (s *snapshots) download(ctx context.Context, id string, progress *pull.Progress) (pull.Result, error) {
	row, err := s.store.RoutedSnapshot(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, &pull.Failure{Status: jobs.StatusCancelled, Cause: errors.New("it was deleted, or has expired")}
	}
	if err != nil {
		return nil, err
	}
	dir, err := s.dir(ctx)
	if err != nil {
		return nil, err
	}
	path, lock, err := dir.Create(id)
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	manifest, part := row.Manifest, progress.Add(row.Manifest.Bytes)
	copied := pulledSnapshot{filepath.Join(path, snapshotImage)}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(snapshotFilesAtOnce)
	for name, digest := range manifest.Files {
		file := filepath.Join(path, name)
		copied = append(copied, file)
		group.Go(func() error { return s.downloadFile(groupCtx, file, digest, part) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return copied, s.downloadImage(ctx, manifest, copied[0])
}

// downloadFile names the file only once it is whole.
func (s *snapshots) downloadFile(ctx context.Context, path, digest string, progress io.Writer) error {
	dir, name := filecache.Cache{Dir: filepath.Dir(path)}, filepath.Base(path)
	if dir.Has(name) {
		return nil
	}
	created, err := dir.Create()
	if err != nil {
		return err
	}
	defer created.Close()
	if err := s.store.ReadObject(ctx, digest, io.MultiWriter(created, progress)); err != nil {
		return fmt.Errorf("its file %s: %w", name, err)
	}
	file, err := dir.Publish(created, name)
	if err != nil {
		return err
	}
	return file.Close()
}

// downloadImage fetches a snapshot's image, and writes the record that keeps it.
func (s *snapshots) downloadImage(ctx context.Context, manifest *store.SnapshotManifest, record string) error {
	for _, digest := range manifest.Layers {
		layer, err := s.layers.Open(ctx, digest, io.Discard)
		if err != nil {
			return err
		}
		defer layer.Close()
	}
	if manifest.Root != "" {
		if err := s.Images.Import(manifest.ImageDigest, func(w io.Writer) error { return s.store.ReadObject(ctx, manifest.Root, w) }); err != nil {
			return err
		}
	}
	return s.Images.Keep(ctx, sandbox.Image{Name: manifest.Image, Digest: manifest.ImageDigest, Env: manifest.Env, LayerDigests: manifest.Layers}, record)
}

// pulledSnapshot has the paths of a copy's files. It is a pull.Result.
type pulledSnapshot []string

// Release does nothing, since a copy is kept for snapshotCopyLife.
func (pulledSnapshot) Release() {}

func (p pulledSnapshot) Present() bool {
	return !slices.ContainsFunc(p, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}
