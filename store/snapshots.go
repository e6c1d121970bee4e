package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// SnapshotOrigin is what a job that starts from a snapshot needs to know of it.
type SnapshotOrigin struct {
	SnapshotRef
	// Inherited has the fields that the job inherits.
	Inherited jobs.Job
	// Secrets has the sealed values that may linger in the snapshot.
	Secrets map[string]string
	// Backend is the one that took it. Manifest is nil unless it is in the bucket.
	Backend  jobs.Isolation
	Manifest *SnapshotManifest
}

// SnapshotManifest says which objects make up a snapshot in the bucket.
type SnapshotManifest struct {
	// Files has the object for each path in the snapshot's directory.
	Files map[string]string `json:"files"`
	// Image is made of either Root, which was a worker's own image, or Layers.
	Image       string   `json:"image"`
	ImageDigest string   `json:"image_digest"`
	Env         []string `json:"env,omitzero"`
	Root        string   `json:"root,omitzero"`
	Layers      []string `json:"layers,omitzero"`
	// Bytes is the size of Files.
	Bytes int64 `json:"bytes"`
}

func (m *SnapshotManifest) objects() []string {
	if m == nil {
		return nil
	}
	objects := slices.AppendSeq(slices.Clone(m.Layers), maps.Values(m.Files))
	if m.Root != "" {
		objects = append(objects, m.Root)
	}
	return objects
}

const snapshotColumns = "id, name, sandbox_id, processes, bytes, backend, image, created_at, expires_at"

// isListed picks the snapshots that their tenant sees.
const isListed = "expires_at > now() and not handover"

func scanSnapshot(row pgx.CollectableRow) (s jobs.Snapshot, err error) {
	var name []byte
	err = row.Scan(&s.ID, &name, &s.SandboxID, &s.Processes, &s.Bytes, &s.Backend, &s.Image, &s.CreatedAt, &s.ExpiresAt)
	s.State, s.Name, s.CreatedAt, s.ExpiresAt = jobs.SnapshotReady, string(name), s.CreatedAt.UTC(), s.ExpiresAt.UTC()
	return s, err
}

// Snapshot returns one of the tenant's snapshots.
func (s *Store) Snapshot(ctx context.Context, tenant int32, id string) (jobs.Snapshot, error) {
	return first(collect(ctx, s.pool, scanSnapshot,
		"select "+snapshotColumns+" from snapshots where id = $2 and tenant_id = $1 and "+isListed, tenant, toUUID(id)))
}

// Snapshots lists the tenant's snapshots, newest first: all, or those of one sandbox if that is not empty.
func (s *Store) Snapshots(ctx context.Context, tenant int32, sandbox string, page Page) (snapshots []jobs.Snapshot, next string, err error) {
	before, limit, err := page.bounds()
	if err != nil {
		return nil, "", err
	}
	snapshots, err = collect(ctx, s.pool, scanSnapshot, "select "+snapshotColumns+` from snapshots
		where tenant_id = $1 and id < $2 and `+isListed+` and ($3 or sandbox_id = $4) order by id desc limit $5`,
		tenant, before, sandbox == "", toUUID(sandbox), limit+1)
	if len(snapshots) > limit {
		snapshots, next = snapshots[:limit], snapshots[limit-1].ID
	}
	return snapshots, next, err
}

// SnapshotOrigin returns what jobs need of one of the tenant's snapshots.
func (s *Store) SnapshotOrigin(ctx context.Context, tenant int32, id string) (SnapshotOrigin, error) {
	return s.findOrigin(ctx, "tenant_id = $2 and "+isListed, toUUID(id), tenant)
}

// RoutedSnapshot is like SnapshotOrigin, for a snapshot that a job was routed by. That may be a handover.
func (s *Store) RoutedSnapshot(ctx context.Context, id string) (SnapshotOrigin, error) {
	return s.findOrigin(ctx, "expires_at > now()", toUUID(id))
}

func (s *Store) findOrigin(ctx context.Context, condition string, args ...any) (SnapshotOrigin, error) {
	return first(collect(ctx, s.pool, func(row pgx.CollectableRow) (origin SnapshotOrigin, err error) {
		var inherited []byte
		if err := row.Scan(&origin.ID, &origin.Store, &inherited, &origin.Secrets, &origin.Backend, &origin.Manifest); err != nil {
			return origin, err
		}
		if err := json.Unmarshal(inherited, &origin.Inherited); err != nil {
			return origin, fmt.Errorf("the stored snapshot %w: %w", errUnreadable, err)
		}
		return origin, nil
	}, "select id, store, inherited, secrets, backend, manifest from snapshots where id = $1 and "+condition, args...))
}

// DeleteSnapshot deletes one of the caller's snapshots and returns it. Its worker removes the bytes a little later.
func (s *Store) DeleteSnapshot(ctx context.Context, caller Caller, id string) (jobs.Snapshot, error) {
	return first(collect(ctx, s.pool, scanSnapshot, `
		with gone as (delete from snapshots where id = $2 and tenant_id = $1 and `+isListed+` returning *),
		logged as (
			insert into audit (tenant_id, job_id, kind, actor, detail)
			select tenant_id, id, $3, $4, json_build_object('snapshot', id, 'reason', 'deleted') from gone
		)
		select `+snapshotColumns+" from gone", caller.Tenant.ID, toUUID(id), jobs.AuditSnapshotDeleted, caller.Actor()))
}

// ExpireSnapshots deletes some of the snapshots that have expired. No reader sees those any more.
// It also deletes the handovers whose sandboxes have finished, or have been handed over again.
func (s *Store) ExpireSnapshots(ctx context.Context) error {
	if _, err := s.pool.Exec(ctx, `
		delete from snapshots where handover and not exists (select from queue where job_id = sandbox_id and images like '%/' || id)`); err != nil {
		return err
	}
	_, err := s.pool.Exec(ctx, `
		with gone as (
			delete from snapshots where id = any (array(select id from snapshots where expires_at <= now() limit $1 for update skip locked))
			returning id, tenant_id
		)
		insert into audit (tenant_id, job_id, kind, actor, detail)
		select tenant_id, id, $2, $3, json_build_object('snapshot', id, 'reason', 'expired') from gone`,
		purgeRows, jobs.AuditSnapshotDeleted, kilnActor)
	return err
}

// DeadSnapshots returns those of ids that name neither a snapshot nor a step that may still take one.
// An id that it has returned never becomes a snapshot.
func (s *Store) DeadSnapshots(ctx context.Context, ids []string) ([]string, error) {
	return collect(ctx, s.pool, pgx.RowTo[string], `
		select listed from unnest($1::uuid[]) listed
		where listed is not null and not exists (select from snapshots where id = listed and expires_at > now())
			and not exists (select from steps where job_id = listed)`, toUUIDs(ids))
}

// SnapshotsInBucket returns those of ids that name a snapshot in the bucket.
func (s *Store) SnapshotsInBucket(ctx context.Context, ids []string) ([]string, error) {
	return collect(ctx, s.pool, pgx.RowTo[string], "select id from snapshots where id = any ($1) and store = $2", toUUIDs(ids), BucketStore)
}

// SnapshotNamespace returns a name that differs from one database to another.
func (s *Store) SnapshotNamespace(ctx context.Context) (string, error) {
	name, err := first(collect(ctx, s.pool, pgx.RowTo[string], "select name from snapshot_namespace"))
	if errors.Is(err, ErrNotFound) {
		return "", errors.New("the table snapshot_namespace is empty")
	}
	return name, err
}
