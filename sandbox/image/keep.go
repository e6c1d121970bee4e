package image

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/kiln/internal/filecache"
	"example.com/kiln/sandbox"
)

// keptDir has a symbolic link to each record that Keep wrote.
const keptDir = "kept"

// Keep writes a record of an image that this store has handed out, at a path outside the store. For as long as
// that file exists, Kept returns the image and Prune leaves it, even if its name is removed or given to another.
func (s *Store) Keep(ctx context.Context, image sandbox.Image, record string) error {
	record, err := filepath.Abs(record)
	if err != nil {
		return err
	}
	data, err := json.Marshal(Info{Name: image.Name, Digest: image.Digest, Env: image.Env, Layers: image.LayerDigests})
	if err != nil {
		return err
	}
	catalog, err := s.lock(ctx, catalogLock)
	if err != nil {
		return err
	}
	defer catalog.Close()
	// A reader may open the record while another worker writes it again.
	if err := errors.Join(os.WriteFile(record+".new", data, 0o600), os.Rename(record+".new", record)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.dir, keptDir), 0o755); err != nil {
		return err
	}
	if err := os.Symlink(record, filepath.Join(s.dir, keptDir, fmt.Sprintf("%x", sha256.Sum256([]byte(record))))); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// KeptLayers returns the LayerDigests of all the images that Keep protects.
func (s *Store) KeptLayers() (digests []string, err error) {
	for _, entry := range s.entries(keptDir) {
		info, err := readKept(filepath.Join(s.dir, keptDir, entry.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errDamagedRecord) {
			return nil, err
		}
		digests = append(digests, info.Layers...)
	}
	return digests, nil
}

// RootOf returns the path of the root file of one of the store's images, as Import takes it on another host.
func (s *Store) RootOf(image sandbox.Image) string { return s.rootPath(image.Digest) }

// Import gives the store the root of another host's image, unless it has that. It has no name here, and stays as one from Get does.
func (s *Store) Import(digest string, write func(io.Writer) error) error {
	if err := s.pin(digest); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	roots := filecache.Cache{Dir: filepath.Join(s.dir, rootsDir)}
	created, err := roots.Create()
	if err != nil {
		return err
	}
	defer created.Close()
	if err := write(created); err != nil {
		return err
	}
	root, err := roots.Publish(created, filepath.Base(s.rootPath(digest)))
	if err != nil {
		return err
	}
	return errors.Join(s.pin(digest), root.Close())
}

// Kept is Get for the image of a record that Keep wrote. Its error is ErrNotFound if the store lacks that image.
// An image of layers comes with only its LayerDigests, for the caller to mount.
func (s *Store) Kept(record string) (sandbox.Image, error) {
	info, err := readKept(record)
	if err != nil {
		return sandbox.Image{}, err
	}
	image := sandbox.Image{Name: info.Name, Digest: info.Digest, Env: info.Env, LayerDigests: info.Layers}
	if len(info.Layers) > 0 {
		return image, nil
	}
	image.RootFS = s.rootPath(info.Digest)
	err = s.pin(info.Digest)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %s", ErrNotFound, image)
	}
	return image, err
}

var errDamagedRecord = errors.New("the record of a kept image is damaged")

func readKept(record string) (info Info, err error) {
	data, err := os.ReadFile(record)
	if err != nil {
		return Info{}, err
	}
	if json.Unmarshal(data, &info) != nil || !digestPattern.MatchString(info.Digest) {
		return Info{}, fmt.Errorf("%w: %s", errDamagedRecord, record)
	}
	return info, nil
}

// markKept adds the roots that Keep protects to roots, and drops the links whose records are gone. The catalog must be locked.
func (s *Store) markKept(roots map[string]bool) error {
	for _, entry := range s.entries(keptDir) {
		link := filepath.Join(s.dir, keptDir, entry.Name())
		info, err := readKept(link)
		switch {
		case err == nil:
			roots[s.rootPath(info.Digest)] = true
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, errDamagedRecord):
			err = os.Remove(link)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
