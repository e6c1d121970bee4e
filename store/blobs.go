package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
)

// chunkBytes is the size of the chunks in which a blob is stored, so that an upload is never whole in memory.
const chunkBytes = 1 << 20

const (
	insertBlob = `
		insert into blobs (tenant_id, digest, size) values ($1, $2, $3)
		on conflict (tenant_id, digest) do nothing returning id`
	insertChunk = "insert into blob_chunks (blob_id, position, data) values ($1, $2, $3)"
	// A blob that the bucket has lost counts as missing, so that its owner uploads it again.
	isWhole = "(object is null or not (select damaged from objects where objects.digest = object))"
)

// PutBlob stores size bytes from data under digest, unless the tenant has that blob already. The caller must have computed the digest.
func (s *Store) PutBlob(ctx context.Context, tenant int32, digest string, size int64, data io.Reader) error {
	if missing, err := s.TouchBlobs(ctx, tenant, []string{digest}); err != nil || len(missing) == 0 {
		return err
	}
	if size >= ObjectBytes {
		if err := s.putBlobInBucket(ctx, tenant, digest, size, data); !errors.Is(err, ErrNoBucket) {
			return err
		}
	}
	return s.transactUpload(ctx, tenant, false, func(tx pgx.Tx) error {
		ids, err := collect(ctx, tx, pgx.RowTo[int64], insertBlob, tenant, digest, size)
		if err != nil || len(ids) == 0 {
			return err
		}
		buffer := make([]byte, min(size, chunkBytes))
		for position := 0; size > 0; position++ {
			chunk := buffer[:min(size, chunkBytes)]
			if _, err := io.ReadFull(data, chunk); err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, insertChunk, ids[0], position, chunk); err != nil {
				return err
			}
			size -= int64(len(chunk))
		}
		return nil
	})
}

func (s *Store) putBlobInBucket(ctx context.Context, tenant int32, digest string, size int64, data io.Reader) error {
	if err := s.PutObject(ctx, digest, size, data); err != nil {
		return err
	}
	_, err := s.pool.Exec(ctx, "insert into blobs (tenant_id, digest, size, object) values ($1, $2, $3, $2) on conflict do nothing", tenant, digest, size)
	return err
}

// PutBlobs is like PutBlob, for several blobs that are in memory. The keys of blobs are their digests.
func (s *Store) PutBlobs(ctx context.Context, tenant int32, blobs map[string][]byte) error {
	missing, err := s.TouchBlobs(ctx, tenant, slices.Collect(maps.Keys(blobs)))
	if err != nil {
		return err
	}
	// The blobs are written in sorted order, so that two uploads of the same blobs cannot deadlock.
	slices.Sort(missing)
	batch := &pgx.Batch{}
	for _, digest := range missing {
		data := blobs[digest]
		if len(data) < ObjectBytes {
			batch.Queue("with blob as ("+insertBlob+") insert into blob_chunks select id, 0, $4 from blob", tenant, digest, len(data), data)
		} else if err := s.PutBlob(ctx, tenant, digest, int64(len(data)), bytes.NewReader(data)); err != nil {
			return err
		}
	}
	if batch.Len() == 0 {
		return nil
	}
	return s.pool.SendBatch(ctx, batch).Close()
}

// TouchBlobs marks the tenant's blobs as used, which restarts their retention. It returns the digests that the tenant does not have.
func (s *Store) TouchBlobs(ctx context.Context, tenant int32, digests []string) (missing []string, err error) {
	batch := &pgx.Batch{}
	// The lock makes a purge that has chosen one of them finish first, so the second statement sees it gone.
	batch.Queue(`
		update blobs set used_at = now() where id = any (array(
			select id from blobs where tenant_id = $1 and digest = any ($2) and used_at < now() - interval '1 minute'
			order by digest for no key update))`, tenant, digests)
	batch.Queue(`
		select wanted from unnest($2::text[]) wanted
		where (select size from blobs where tenant_id = $1 and digest = wanted and `+isWhole+`) is null`, tenant, digests,
	).Query(func(rows pgx.Rows) (err error) {
		missing, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	err = s.pool.SendBatch(ctx, batch).Close()
	return missing, err
}

// BlobSize returns the size of one of the tenant's blobs. Asking counts as a use, since a client then skips its upload.
func (s *Store) BlobSize(ctx context.Context, tenant int32, digest string) (int64, error) {
	digest = toText(digest)
	if _, err := s.TouchBlobs(ctx, tenant, []string{digest}); err != nil {
		return 0, err
	}
	return first(collect(ctx, s.pool, pgx.RowTo[int64], "select size from blobs where tenant_id = $1 and digest = $2 and "+isWhole, tenant, digest))
}

// Blob returns the bytes of one of the tenant's blobs.
func (s *Store) Blob(ctx context.Context, tenant int32, digest string) ([]byte, error) {
	var data []byte
	var inBucket bool
	scan := func(row pgx.CollectableRow) (size int64, err error) {
		var chunk []byte
		if err := row.Scan(&size, &inBucket, &chunk); err != nil || inBucket {
			return size, err
		}
		if data == nil {
			data = make([]byte, 0, size)
		}
		data = append(data, chunk...)
		return size, nil
	}
	size, err := first(collect(ctx, s.pool, scan, `
		select b.size, b.object is not null, c.data from blobs b left join blob_chunks c on c.blob_id = b.id
		where b.tenant_id = $1 and b.digest = $2 order by c.position`, tenant, toText(digest)))
	if inBucket {
		return s.objectBytes(ctx, digest, size)
	}
	return data, err
}
