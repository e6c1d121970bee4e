package store

import (
	"context"
	"io"
	"iter"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/internal/budget"
	"example.com/kiln/jobs"
)

// specRow is a job as it is stored. Spec is nil if the rows of its query are together larger than the read may be.
type specRow struct {
	Position             int
	Name, Metadata, Spec []byte
	// Bytes is the size of all those rows.
	Bytes int64
}

// specs runs a query for specRows. Its parameters are the tenant, the bytes allowed, and args.
func (s *Store) specs(ctx context.Context, tenant int32, query string, args ...any) ([]specRow, error) {
	return withinBudget(ctx, s, tenant, func(db querier, allowed int64) ([]specRow, int64, error) {
		rows, err := collect(ctx, db, pgx.RowToStructByPos[specRow], query, append([]any{tenant, allowed}, args...)...)
		if err != nil || len(rows) == 0 {
			return nil, 0, err
		}
		return rows, rows[0].Bytes, nil
	})
}

// Job returns one of the tenant's jobs as it was admitted: resolved, and with its large contents in blobs.
func (s *Store) Job(ctx context.Context, tenant int32, id string) (jobs.Job, error) {
	return s.spec(ctx, tenant, id, "")
}

// SandboxSpec is like Job, but returns ErrNotFound for anything other than a held sandbox.
func (s *Store) SandboxSpec(ctx context.Context, tenant int32, id string) (jobs.Job, error) {
	return s.spec(ctx, tenant, id, KindSandbox)
}

// spec reads one job of that kind, or of any kind if that is empty.
func (s *Store) spec(ctx context.Context, tenant int32, id string, kind Kind) (jobs.Job, error) {
	row, err := first(s.specs(ctx, tenant, `
		select position, name, metadata, case when octet_length(spec) <= $2::bigint then spec end, octet_length(spec)
		from jobs where id = $3 and tenant_id = $1 and $4 in (kind, '')`, toUUID(id), kind))
	if err != nil {
		return jobs.Job{}, err
	}
	return decodeJob(row.Name, row.Metadata, row.Spec)
}

// JobsOfBatch keeps one page in memory. A page ends with the job that reaches either of these bounds.
const specsPerPage, specBytesPerPage = 200, 8 << 20

const specsOfBatchSQL = `
	select position, name, case when bytes <= $2::bigint then metadata end, case when bytes <= $2::bigint then spec end, bytes
	from (
		select *, sum(size) over () as bytes from (
			select position, name, metadata, spec, size, sum(size) over (order by position rows unbounded preceding) - size as before
			from jobs j, lateral (select octet_length(spec) + coalesce(octet_length(metadata), 0) as size) sized
			where batch_id = $3 and position > $4 and tenant_id + 0 = $1
				and not ($5 and coalesce((select verdict = $7 or status = $6 and verdict = '' from results where job_id = j.id), false))
			order by position limit $8
		) summed where before < $9
	) page order by position`

// JobsOfBatch yields the jobs of one of the tenant's batches as they were admitted, in input
// order. With onlyBad, it leaves out those that passed, and those that were ok with nothing to judge.
// It releases the budget of ctx after each page, so the caller must keep no job.
func (s *Store) JobsOfBatch(ctx context.Context, tenant int32, batch string, onlyBad bool) iter.Seq2[jobs.Job, error] {
	return func(yield func(jobs.Job, error) bool) {
		last := -1
		for {
			page, err := s.specs(ctx, tenant, specsOfBatchSQL,
				toUUID(batch), last, onlyBad, jobs.StatusOK, jobs.VerdictPassed, specsPerPage, specBytesPerPage)
			if err != nil {
				yield(jobs.Job{}, err)
				return
			}
			if len(page) == 0 {
				return
			}
			for _, row := range page {
				job, err := decodeJob(row.Name, row.Metadata, row.Spec)
				if !yield(job, err) || err != nil {
					return
				}
				last = row.Position
			}
			budget.Release(ctx)
		}
	}
}

// OpenBlob returns the size of one of the tenant's blobs, and a function that writes its bytes.
// That keeps no connection to Postgres between chunks, and does not count as a use of the blob.
func (s *Store) OpenBlob(ctx context.Context, tenant int32, digest string) (size int64, writeTo func(io.Writer) error, err error) {
	type row struct {
		ID, Size int64
		InBucket bool
	}
	blob, err := first(collect(ctx, s.pool, pgx.RowToStructByPos[row],
		"select id, size, object is not null from blobs where tenant_id = $1 and digest = $2", tenant, toText(digest)))
	return blob.Size, func(w io.Writer) error {
		if blob.InBucket {
			return s.ReadObject(ctx, digest, w)
		}
		for position, left := 0, blob.Size; left > 0; position++ {
			chunk, err := first(collect(ctx, s.pool, pgx.RowTo[[]byte], "select data from blob_chunks where blob_id = $1 and position = $2", blob.ID, position))
			if err != nil {
				return err
			}
			if _, err := w.Write(chunk); err != nil {
				return err
			}
			left -= int64(len(chunk))
		}
		return nil
	}, err
}
