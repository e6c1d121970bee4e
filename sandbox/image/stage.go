package image

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// stage is the private place in which one image is put together.
type stage struct {
	store *Store
	name  string
	dir   string
	lock  *os.File
}

// begin waits until no other process is making that image, and gives it an empty tree.
func (s *Store) begin(ctx context.Context, name string) (*stage, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	lock, err := s.lock(ctx, name)
	if err != nil {
		return nil, s.blameFullDisk(ctx, name, err)
	}
	st := &stage{store: s, name: name, dir: filepath.Join(s.dir, stageDir, name), lock: lock}
	if err := errors.Join(
		os.RemoveAll(st.dir),
		os.MkdirAll(filepath.Join(s.dir, namesDir), 0o755),
		os.MkdirAll(filepath.Join(s.dir, rootsDir), 0o755),
		os.MkdirAll(filepath.Dir(st.dir), 0o755),
		// No other user may reach the tree while it has set-id programs in it.
		os.Mkdir(st.dir, 0o700),
		os.Mkdir(st.tree(), 0o755),
	); err != nil {
		defer st.end()
		return nil, s.blameFullDisk(ctx, name, fmt.Errorf("prepare image directory: %w", err))
	}
	return st, nil
}

// tree is the directory that becomes the image's root.
func (st *stage) tree() string { return filepath.Join(st.dir, "tree") }

// end removes the stage. If it cannot, a later Prune reports why.
func (st *stage) end() {
	_ = os.RemoveAll(st.dir)
	_ = st.lock.Close()
}

// commit converts the tree and points the name at it, completing info.
func (st *stage) commit(ctx context.Context, info Info) (Info, error) {
	root := filepath.Join(st.dir, "root.erofs")
	if err := convert(ctx, st.tree(), root); err != nil {
		return Info{}, err
	}
	info.Name, info.Created = st.name, time.Now().UTC().Truncate(time.Second)
	var err error
	if info.Digest, info.Size, err = seal(root, info.Env); err != nil {
		return Info{}, err
	}
	if err := st.publish(ctx, root, info); err != nil {
		return Info{}, fmt.Errorf("store image: %w", err)
	}
	if err := st.store.Prune(ctx); err != nil {
		st.store.log.Warn("unused images were not deleted", "error", err)
	}
	return info, nil
}

// seal makes a root durable and readable, and digests it with its environment.
func seal(root string, env []string) (digest string, size int64, err error) {
	file, err := os.Open(root)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", env)
	size, err = io.Copy(hash, file)
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), size, errors.Join(err, file.Chmod(0o644), file.Sync())
}

func (st *stage) publish(ctx context.Context, root string, info Info) error {
	record := filepath.Join(st.dir, "record.json")
	file, err := os.Create(record)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(info), file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		return err
	}

	catalog, err := st.store.lock(ctx, catalogLock)
	if err != nil {
		return err
	}
	defer catalog.Close()
	// A root that is there already has the same bytes, and perhaps pins on it.
	if err := os.Link(root, st.store.rootPath(info.Digest)); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return os.Rename(record, st.store.recordPath(st.name))
}
