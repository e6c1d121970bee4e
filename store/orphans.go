package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// maxUploadTime is the age at which an upload counts as one that a crash has cut off.
const maxUploadTime = 6 * time.Hour

const isReferenced = `(
	exists (select from blobs where object = o.digest) or exists (select from artifacts where object = o.digest) or
	exists (select from shared_files where object = o.digest) or exists (select from image_objects where object = o.digest) or
	exists (select from snapshot_objects where object = o.digest))`

// SweepObjects deletes the objects that nothing has referred to for the time keep, and the keys that no object has had for as long.
func (s *Store) SweepObjects(ctx context.Context, keep time.Duration) error {
	objects, prefix, err := s.bucket(ctx)
	if errors.Is(err, ErrNoBucket) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := s.deleteOrphanRows(ctx, keep); err != nil {
		return err
	}
	if _, err := s.pool.Exec(ctx, "delete from uploads where started_at < now() - $1::interval", maxUploadTime); err != nil {
		return err
	}
	return objects.List(ctx, prefix, time.Now().Add(-keep), func(keys []string) error {
		// A directory has an upload under a longer name until it is complete. One statement sees a key in one table or the other.
		unknown, err := collect(ctx, s.pool, pgx.RowTo[string], `
			select listed from unnest($1::text[]) listed
			where not exists (select from objects where key = listed) and not exists (select from uploads where key = left(listed, $2))`,
			keys, len(prefix)+len(NewID()))
		for _, key := range unknown {
			err = errors.Join(err, objects.Delete(ctx, key))
		}
		return err
	})
}

// deleteOrphanRows looks at every object, a few in each statement.
func (s *Store) deleteOrphanRows(ctx context.Context, keep time.Duration) error {
	for after := ""; ; {
		digests, err := collect(ctx, s.pool, pgx.RowTo[string], "select digest from objects where digest > $1 order by digest limit $2", after, purgeRows)
		if err != nil || len(digests) == 0 {
			return err
		}
		batch := &pgx.Batch{}
		batch.Queue(`
			update objects o set orphaned_at = case when orphaned_at is null then now() end
			where digest = any ($1) and (orphaned_at is null) <> `+isReferenced, digests)
		batch.Queue("delete from objects o where digest = any ($1) and orphaned_at < now() - $2::interval and not "+isReferenced, digests, keep)
		if err := s.pool.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
		after = digests[len(digests)-1]
	}
}
