package store

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/internal/budget"
	"example.com/kiln/jobs"
)

// MoveArtifacts puts a completion's large artifacts in the bucket, if there is one. After an error
// the completion is still whole: those that it has not moved will go to Postgres.
func (s *Store) MoveArtifacts(ctx context.Context, completion *Completion) error {
	for i, data := range completion.Artifacts {
		if len(data) < ObjectBytes {
			continue
		}
		digest := jobs.Digest(data)
		err := s.PutObject(ctx, digest, int64(len(data)), bytes.NewReader(data))
		if errors.Is(err, ErrNoBucket) {
			return nil
		}
		if err != nil {
			return err
		}
		if completion.objects == nil {
			completion.objects, completion.Artifacts = map[int]string{}, slices.Clone(completion.Artifacts)
		}
		completion.objects[i], completion.Artifacts[i] = digest, nil
	}
	return nil
}

// artifactColumns holds artifacts column by column, for one statement to insert.
type artifactColumns struct {
	places       []int32
	paths, files [][]byte
	// objects has "" for an artifact that is in files.
	objects []string
}

func (c *artifactColumns) add(place int, completion Completion) {
	for i, data := range completion.Artifacts {
		c.places = append(c.places, int32(place))
		c.paths = append(c.paths, artifactKey(completion.Outcome.Artifacts[i].Path))
		c.files = append(c.files, notNull(data))
		c.objects = append(c.objects, completion.objects[i])
	}
}

// Artifact returns the bytes of a file that one of the tenant's jobs collected.
func (s *Store) Artifact(ctx context.Context, tenant int32, job, path string) ([]byte, error) {
	data, err := s.readBytes(ctx, tenant, "select data from artifacts where job_id = $3 and path_hash = $4 and (select tenant_id from jobs where id = $3) = $1",
		toUUID(job), artifactKey(path))
	if err != nil || len(data) > 0 {
		return data, err
	}
	type object struct {
		Digest string
		Size   int64
	}
	moved, err := collect(ctx, s.pool, pgx.RowToStructByPos[object],
		"select digest, size from objects where digest = (select object from artifacts where job_id = $1 and path_hash = $2)", toUUID(job), artifactKey(path))
	if err != nil || len(moved) == 0 {
		return data, err
	}
	if moved[0].Size > budget.Allowance(ctx) {
		if err := budget.Reserve(ctx, tenant, moved[0].Size); err != nil {
			return nil, err
		}
	}
	return s.objectBytes(ctx, moved[0].Digest, moved[0].Size)
}

// artifactKey hashes a path as a result's JSON shows it, with U+FFFD for each byte that is not UTF-8.
func artifactKey(path string) []byte { return hashOf(string([]rune(path))) }
