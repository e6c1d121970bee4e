package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/store/bucket"
)

// An object is bytes in the bucket, known by their digest. Other rows refer to it by a foreign key,
// and its own row is written only once its bytes are, so no crash leaves a reference without bytes.

// ObjectBytes is the size from which a blob or an artifact goes to the bucket. Postgres is quicker with smaller ones.
const ObjectBytes = 256 << 10

// ErrDamaged means that the bucket has lost an object's bytes, or has others in their place.
var ErrDamaged = fmt.Errorf("an object in the bucket is missing or damaged, and %w", errUnreadable)

// PutObject stores size bytes from data, unless an object has that digest. The caller must then refer
// to it before Retention.Orphans has passed. Its error may be ErrNoBucket.
func (s *Store) PutObject(ctx context.Context, digest string, size int64, data io.Reader) error {
	objects, prefix, err := s.bucket(ctx)
	if err != nil {
		return err
	}
	kept, err := s.pool.Exec(ctx, "update objects set orphaned_at = null where digest = $1 and not damaged", digest)
	if err != nil || kept.RowsAffected() > 0 {
		return err
	}
	key, sum := prefix+NewID(), sha256.New()
	if _, err := s.pool.Exec(ctx, "insert into uploads (key) values ($1)", key); err != nil {
		return err
	}
	if err := objects.Put(ctx, key, size, io.TeeReader(data, sum)); err != nil {
		return err
	}
	if digestOf(sum) != digest {
		return fmt.Errorf("the object %s %w: its bytes have another digest", digest, errUnstorable)
	}
	// If another writer was first, this key becomes an orphan.
	written, err := s.pool.Exec(ctx, `
		with uploaded as (delete from uploads where key = $2 returning key)
		insert into objects as o (digest, key, size) select $1, key, $3 from uploaded
		on conflict (digest) do update set key = case when o.damaged then excluded.key else o.key end, orphaned_at = null, damaged = false`,
		digest, key, size)
	if err == nil && written.RowsAffected() == 0 {
		return fmt.Errorf("%w: an upload took more than %s", bucket.ErrUnavailable, maxUploadTime)
	}
	return err
}

// PutFile is like PutObject, for a whole file. It returns the file's digest and size.
func (s *Store) PutFile(ctx context.Context, file io.ReaderAt) (digest string, size int64, err error) {
	if _, _, err := s.bucket(ctx); err != nil {
		return "", 0, err
	}
	sum := sha256.New()
	size, err = io.CopyBuffer(sum, io.NewSectionReader(file, 0, math.MaxInt64), make([]byte, 1<<20))
	if err != nil {
		return "", 0, err
	}
	return digestOf(sum), size, s.PutObject(ctx, digestOf(sum), size, io.NewSectionReader(file, 0, size))
}

func digestOf(sum hash.Hash) string { return fmt.Sprintf("sha256:%x", sum.Sum(nil)) }

// ReadObject copies an object to w. After any error, such as ErrNotFound or ErrDamaged, the caller must discard what was written.
func (s *Store) ReadObject(ctx context.Context, digest string, w io.Writer) error {
	objects, _, err := s.bucket(ctx)
	if err != nil {
		return err
	}
	type location struct {
		Key     string
		Size    int64
		Damaged bool
	}
	stored, err := first(collect(ctx, s.pool, pgx.RowToStructByPos[location], "select key, size, damaged from objects where digest = $1", digest))
	if err != nil {
		return err
	}
	sum := sha256.New()
	err = objects.Get(ctx, stored.Key, &boundedWriter{io.MultiWriter(w, sum), stored.Size})
	if errors.Is(err, bucket.ErrMissing) || errors.Is(err, ErrDamaged) || err == nil && digestOf(sum) != digest {
		_, err := s.pool.Exec(ctx, "update objects set damaged = true where key = $1", stored.Key)
		return errors.Join(fmt.Errorf("%s: %w", digest, ErrDamaged), err)
	}
	if err == nil && stored.Damaged {
		_, err = s.pool.Exec(ctx, "update objects set damaged = false where key = $1", stored.Key) // It has been restored.
	}
	return err
}

// boundedWriter refuses more bytes than an object has.
type boundedWriter struct {
	io.Writer
	left int64
}

func (w *boundedWriter) Write(data []byte) (int, error) {
	w.left -= int64(len(data))
	if w.left < 0 {
		return 0, ErrDamaged
	}
	return w.Writer.Write(data)
}

// objectBytes returns an object of a known size.
func (s *Store) objectBytes(ctx context.Context, digest string, size int64) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, size))
	if err := s.ReadObject(ctx, digest, data); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// SharedFile returns the digest of the object that a worker has shared under key, or ErrNotFound. Asking counts as a use.
func (s *Store) SharedFile(ctx context.Context, key string) (string, error) {
	return first(collect(ctx, s.pool, pgx.RowTo[string], `
		update shared_files set used_at = now() where key = $1 and not (select damaged from objects where digest = object) returning object`, key))
}

// ShareFile lets other workers find an object by key, until it has not been used for Retention.Layers.
func (s *Store) ShareFile(ctx context.Context, key, digest string) error {
	_, err := s.pool.Exec(ctx, "insert into shared_files (key, object) values ($1, $2) on conflict (key) do update set object = $2, used_at = now()", key, digest)
	return err
}
