package store

import (
	"context"
	"iter"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// JobsOfBatch holds one page in memory. A page ends with the job that reaches either bound.
const specsPerPage, specBytesPerPage = 200, 8 << 20

// JobsOfBatch yields the jobs of one of the tenant's batches as they were admitted, in input
// order. With onlyBad, it leaves out those that passed, and those that were ok with nothing to judge.
func (s *Store) JobsOfBatch(ctx context.Context, tenant int32, batch string, onlyBad bool) iter.Seq2[jobs.Job, error] {
	return func(yield func(jobs.Job, error) bool) {
		for last := -1; ; {
			page, err := collect(ctx, s.pool, func(row pgx.CollectableRow) (jobs.Job, error) {
				var name, metadata, spec []byte
				if err := row.Scan(&last, &name, &metadata, &spec); err != nil {
					return jobs.Job{}, err
				}
				return decodeJob(name, metadata, spec)
			}, `
				select position, name, metadata, spec from (
					select position, name, metadata, spec, sum(octet_length(spec)) over (order by position rows unbounded preceding) - octet_length(spec) as before
					from jobs j
					where batch_id = $2 and position > $3 and tenant_id + 0 = $1
						and not ($4 and coalesce((select verdict = $6 or status = $5 and verdict = '' from results where job_id = j.id), false))
					order by position limit $7
				) page where before < $8 order by position`,
				tenant, toUUID(batch), last, onlyBad, jobs.StatusOK, jobs.VerdictPassed, specsPerPage, specBytesPerPage)
			if err != nil {
				yield(jobs.Job{}, err)
				return
			}
			for _, job := range page {
				if !yield(job, nil) {
					return
				}
			}
			if len(page) == 0 {
				return
			}
		}
	}
}

// BlobChunks returns the size of one of the tenant's blobs, and its bytes piece by piece.
// No connection is held between pieces, and reading does not count as a use.
func (s *Store) BlobChunks(ctx context.Context, tenant int32, digest string) (int64, iter.Seq2[[]byte, error], error) {
	type row struct{ ID, Size int64 }
	blob, err := first(collect(ctx, s.pool, pgx.RowToStructByPos[row], "select id, size from blobs where tenant_id = $1 and digest = $2", tenant, toText(digest)))
	return blob.Size, func(yield func([]byte, error) bool) {
		for position, left := 0, blob.Size; left > 0; position++ {
			chunk, err := first(collect(ctx, s.pool, pgx.RowTo[[]byte], "select data from blob_chunks where blob_id = $1 and position = $2", blob.ID, position))
			if left -= int64(len(chunk)); !yield(chunk, err) || err != nil {
				return
			}
		}
	}, err
}
