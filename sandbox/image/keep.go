package image

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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
	data, err := json.Marshal(Info{Name: image.Name, Digest: image.Digest, Env: image.Env})
	if err != nil {
		return err
	}
	catalog, err := s.lock(ctx, catalogLock)
	if err != nil {
		return err
	}
	defer catalog.Close()
	if err := os.WriteFile(record, data, 0o600); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.dir, keptDir), 0o755); err != nil {
		return err
	}
	return os.Symlink(record, filepath.Join(s.dir, keptDir, fmt.Sprintf("%x", sha256.Sum256([]byte(record)))))
}

// Kept is Get for the image of a record that Keep wrote. Its error is ErrNotFound if the store lacks that image.
func (s *Store) Kept(record string) (sandbox.Image, error) {
	info, err := readKept(record)
	if err != nil {
		return sandbox.Image{}, err
	}
	image := sandbox.Image{Name: info.Name, Digest: info.Digest, RootFS: s.rootPath(info.Digest), Env: info.Env}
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
