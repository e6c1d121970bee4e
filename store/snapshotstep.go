package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// SnapshotStep is the spec of a step that takes a snapshot. As a step, it is ordered with the sandbox's
// others and survives a restart of the API. No job that a user sends can have its first field.
type SnapshotStep struct {
	// Request is resolved.
	Request   jobs.SnapshotRequest `json:"take_snapshot"`
	Inherited jobs.Job             `json:"Inherited"`
}

// Snapshot returns the step's spec if it takes a snapshot, and otherwise nil.
func (s Step) Snapshot() (*SnapshotStep, error) {
	if !bytes.HasPrefix(s.spec, []byte(`{"take_snapshot":`)) {
		return nil, nil
	}
	var step SnapshotStep
	if err := json.Unmarshal(s.spec, &step); err != nil {
		return nil, fmt.Errorf("the stored step %w: %w", errUnreadable, err)
	}
	return &step, nil
}

// The quota of a tenant that has none of its own.
const (
	DefaultMaxSnapshots  = 100
	DefaultMaxSnapshotMB = 50 << 10
)

// SnapshotQuota is how many snapshots a tenant has and may have, and the same for their bytes.
type SnapshotQuota struct{ Count, MaxCount, Bytes, MaxBytes int64 }

// SnapshotQuotaError means that another snapshot would take its tenant over its quota.
type SnapshotQuotaError struct{ SnapshotQuota }

func (e *SnapshotQuotaError) Error() string {
	if e.Count >= e.MaxCount {
		return fmt.Sprintf("the tenant has %d snapshots, and its quota is %d; delete one", e.Count, e.MaxCount)
	}
	return fmt.Sprintf("the tenant's snapshots take %d MB, and this one would pass its quota of %d MB; delete one", e.Bytes>>20, e.MaxBytes>>20)
}

// Check returns a *SnapshotQuotaError unless one more snapshot of that size fits.
func (q SnapshotQuota) Check(size int64) error {
	if q.Count >= q.MaxCount || q.Bytes+size > q.MaxBytes {
		return &SnapshotQuotaError{q}
	}
	return nil
}

// SnapshotQuota returns the tenant's quota, and how much of it is used.
func (s *Store) SnapshotQuota(ctx context.Context, tenant int32) (SnapshotQuota, error) {
	return snapshotQuota(ctx, s.pool, tenant)
}

func snapshotQuota(ctx context.Context, db querier, tenant int32) (SnapshotQuota, error) {
	quota, err := first(collect(ctx, db, pgx.RowToStructByPos[SnapshotQuota], `
		select used.count, max_snapshots, used.bytes, max_snapshot_mb::bigint << 20 from tenants, (
			select count(*), coalesce(sum(bytes), 0)::bigint as bytes from snapshots where tenant_id = $1 and `+isListed+`) used
		where id = $1`, tenant))
	quota.MaxCount, quota.MaxBytes = cmp.Or(quota.MaxCount, DefaultMaxSnapshots), cmp.Or(quota.MaxBytes, DefaultMaxSnapshotMB<<20)
	return quota, err
}

// NewSnapshot is a snapshot whose bytes are safe on disk.
type NewSnapshot struct {
	// SnapshotRef has the id of the step that took it.
	SnapshotRef
	Step           SnapshotStep
	Tenant         int32
	Bytes          int64
	Processes      bool
	Backend, Image string
	// Secrets has sealed values.
	Secrets map[string]string
	// Manifest is set if it is in the bucket.
	Manifest *SnapshotManifest
}

// AddSnapshot makes a snapshot exist. It can be repeated. Its error may be a *SnapshotQuotaError,
// or ErrNotFound if the step has finished meanwhile, since the bytes may then have been swept away.
func (s *Store) AddSnapshot(ctx context.Context, snapshot NewSnapshot) error {
	inherited, err := json.Marshal(&snapshot.Step.Inherited)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(tx pgx.Tx) error {
		// The lock keeps concurrent snapshots from passing the quota together.
		if _, err := tx.Exec(ctx, "select from tenants where id = $1 for no key update", snapshot.Tenant); err != nil {
			return err
		}
		_, err := first(collect(ctx, tx, pgx.RowTo[string], "select id from snapshots where id = $1", toUUID(snapshot.ID)))
		if !errors.Is(err, ErrNotFound) {
			return err
		}
		quota, err := snapshotQuota(ctx, tx, snapshot.Tenant)
		if err != nil {
			return err
		}
		if err := quota.Check(snapshot.Bytes); err != nil {
			return err
		}
		request := snapshot.Step.Request
		_, err = first(collect(ctx, tx, pgx.RowTo[string], `
			insert into snapshots (id, tenant_id, sandbox_id, name, store, bytes, processes, backend, image, inherited, secrets, expires_at, manifest)
			select job_id, tenant_id, sandbox_id, $2, $3, $4, $5, $6, $7, $8, coalesce($9::jsonb, '{}'), now() + $10::interval, $11
			from (select * from steps where job_id = $1 for share) step returning id`,
			toUUID(snapshot.ID), toBytes(request.Name), snapshot.Store, snapshot.Bytes, snapshot.Processes, snapshot.Backend, snapshot.Image,
			inherited, snapshot.Secrets, request.KeepSeconds.Duration(), snapshot.Manifest))
		if err != nil {
			return err
		}
		return snapshot.referToObjects(ctx, tx)
	})
}

func (s NewSnapshot) referToObjects(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, "insert into snapshot_objects select $1, unnest($2::text[]) on conflict do nothing", toUUID(s.ID), s.Manifest.objects())
	return err
}
