package store

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// E2BPhase says whether a held sandbox or a snapshot has an E2BSandbox.
type E2BPhase string

// The phases. Between the first and the last, its snapshot is being taken.
const (
	E2BRunning E2BPhase = "running"
	E2BPausing E2BPhase = "pausing"
	E2BPaused  E2BPhase = "paused"
)

// E2BSandbox is a sandbox as E2B's SDKs know it, which keeps its id when it is paused and resumed.
// No method finds one that has ended.
type E2BSandbox struct {
	ID       string
	Template string
	Metadata map[string]string
	// Settings is JSON of the translator's.
	Settings         []byte
	AutoPause        bool
	StartedAt, EndAt time.Time

	Phase E2BPhase
	// Paused is also true from EndAt on, before the pause has begun.
	Paused bool
	HeldID string
	// SnapshotID and ExpiresAt are set in the phase E2BPaused.
	SnapshotID string
	ExpiresAt  *time.Time
	// PauseID names the latest pause, and PauseMemory says whether that must keep the processes. It is nil if it need only try.
	PauseID     string
	PauseMemory *bool
}

const (
	e2bPaused  = "(s.phase <> 'running' or s.end_at <= now())"
	e2bColumns = "s.id, s.template, s.metadata, s.settings, s.auto_pause, s.started_at, s.end_at, s.phase, " + e2bPaused + `, s.held_id,
		coalesce(s.snapshot_id::text, ''), (select expires_at from snapshots where id = s.snapshot_id), coalesce(s.pause_id::text, ''), s.pause_memory`
	// e2bHasSnapshot is true from the moment that a pause has taken its snapshot, before the row says so.
	e2bHasSnapshot = `exists (select from snapshots p where p.tenant_id = s.tenant_id and p.expires_at > now()
		and (p.id = s.snapshot_id or s.phase = 'pausing' and p.sandbox_id = s.held_id and p.name = ('` + E2BPrefix + `' || s.id)::bytea))`
	e2bHasHeld = "exists (select from queue where job_id = s.held_id and not cancelled and expires_at > now())"
	e2bAlive   = "(s.phase <> 'running' and " + e2bHasSnapshot + " or s.phase <> 'paused' and (s.phase = 'pausing' or s.auto_pause or s.end_at > now()) and " + e2bHasHeld + ")"

	// e2bHeldUntil is when the held sandbox of a row must end. A pause gets ten minutes, again and again for up to a day
	// if it keeps failing. Where the translator closes it, this matters only if that fails.
	e2bHeldUntil = `case
		when s.phase = 'paused' then now() + interval '5 seconds'
		when s.phase = 'pausing' then greatest(s.end_at, least(now(), s.end_at + interval '1 day')) + interval '10 minutes'
		when s.auto_pause then s.end_at + interval '10 minutes'
		else s.end_at + interval '1 second' end`
)

func (b *E2BSandbox) fields() []any {
	return []any{
		&b.ID, &b.Template, &b.Metadata, &b.Settings, &b.AutoPause, &b.StartedAt, &b.EndAt, &b.Phase, &b.Paused, &b.HeldID,
		&b.SnapshotID, &b.ExpiresAt, &b.PauseID, &b.PauseMemory,
	}
}

func scanE2BSandbox(row pgx.CollectableRow) (box E2BSandbox, err error) {
	err = row.Scan(box.fields()...)
	return box, err
}

func (s *Store) oneE2BSandbox(ctx context.Context, sql string, args ...any) (E2BSandbox, error) {
	return first(collect(ctx, s.pool, scanE2BSandbox, sql, args...))
}

// changingE2B completes a statement that changes rows, as s, with the same change to their held sandboxes' lifetimes.
// The two cannot then disagree, however calls race or fail. rest goes on with the changed rows as s.
func changingE2B(change, heldUntil, rest string) string {
	return "with s as (" + change + ` returning s.*),
		held as (update queue set expires_at = ` + heldUntil + " from s where job_id = s.held_id and expires_at > now()) " + rest
}

const selectChangedE2B = "select " + e2bColumns + " from s"

// AddE2BSandbox records that the held sandbox box.ID has opened, and lives for timeout. It can be repeated.
func (s *Store) AddE2BSandbox(ctx context.Context, caller Caller, box E2BSandbox, timeout time.Duration) error {
	_, err := s.pool.Exec(ctx, changingE2B(`
		insert into e2b_sandboxes as s (id, held_id, tenant_id, key_id, template, metadata, settings, auto_pause, end_at, due_at)
		values ($1, $1, $2, $3, $4, coalesce($5::jsonb, '{}'), $6, $7, now() + $8, case when $7 then now() + $8 end) on conflict do nothing`, e2bHeldUntil, "select"),
		toUUID(box.ID), caller.Tenant.ID, caller.Key.ID, box.Template, box.Metadata, box.Settings, box.AutoPause, timeout)
	return err
}

// E2BSandbox returns one of the tenant's.
func (s *Store) E2BSandbox(ctx context.Context, tenant int32, id string) (E2BSandbox, error) {
	return s.oneE2BSandbox(ctx, "select "+e2bColumns+" from e2b_sandboxes s where s.id = $2 and s.tenant_id = $1 and "+e2bAlive, tenant, toUUID(id))
}

// E2BFilter picks sandboxes. A zero field picks all.
type E2BFilter struct {
	// Metadata has entries that they must all have.
	Metadata     map[string]string
	Template     string
	Paused       *bool
	StartedAfter time.Time
	OldestFirst  bool
}

// E2BSandboxes lists the tenant's, newest first unless the filter says otherwise.
func (s *Store) E2BSandboxes(ctx context.Context, tenant int32, filter E2BFilter, page Page) (boxes []E2BSandbox, next string, err error) {
	order := "s.id < $2 order by s.id desc"
	if filter.OldestFirst {
		order, page.Cursor = "s.id > $2 order by s.id", cmp.Or(page.Cursor, "00000000-0000-0000-0000-000000000000")
	}
	bound, limit, err := page.bounds()
	if err != nil {
		return nil, "", err
	}
	boxes, err = collect(ctx, s.pool, scanE2BSandbox, "select "+e2bColumns+` from e2b_sandboxes s
		where s.tenant_id = $1 and s.metadata @> coalesce($4::jsonb, '{}') and $5 in ('', s.template)
			and coalesce(`+e2bPaused+` = $6, true) and s.started_at >= $7 and `+e2bAlive+" and "+order+" limit $3",
		tenant, bound, limit+1, filter.Metadata, toText(filter.Template), filter.Paused, filter.StartedAfter)
	if len(boxes) > limit {
		boxes, next = boxes[:limit], boxes[limit-1].ID
	}
	return boxes, next, err
}

// SetE2BTimeout makes a sandbox end, or pause, after timeout, or with onlyLater no sooner than it would have.
// It returns ErrNotFound unless that held sandbox runs it.
func (s *Store) SetE2BTimeout(ctx context.Context, caller Caller, box E2BSandbox, timeout time.Duration, onlyLater bool) (E2BSandbox, error) {
	const end = "greatest(now() + $3, case when $4 then end_at end)"
	return s.oneE2BSandbox(ctx, changingE2B(
		"update e2b_sandboxes s set end_at = "+end+", due_at = case when auto_pause then "+end+` end
		where s.id = $1 and s.held_id = $2 and s.phase = 'running' and `+e2bAlive, e2bHeldUntil, `,
		logged as (
			insert into audit (tenant_id, job_id, kind, actor, detail)
			select tenant_id, held_id, $5, $6, json_build_object('seconds', extract(epoch from end_at - now())::float8) from s
		) `+selectChangedE2B), toUUID(box.ID), toUUID(box.HeldID), timeout, onlyLater, jobs.AuditLifetimeSet, caller.Actor())
}

// DeleteE2BSandbox forgets one of the tenant's, and returns it. Its held sandbox or its snapshot ends soon, unless the caller ends it at once.
func (s *Store) DeleteE2BSandbox(ctx context.Context, tenant int32, id string) (E2BSandbox, error) {
	return s.oneE2BSandbox(ctx, changingE2B("delete from e2b_sandboxes s where s.id = $2 and s.tenant_id = $1 and "+e2bAlive,
		"now() + interval '5 seconds'", selectChangedE2B), tenant, toUUID(id))
}

// PurgeE2BSandboxes deletes the rows of those that have ended, and expires the snapshots of pauses that no row needs.
func (s *Store) PurgeE2BSandboxes(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		with gone as (delete from e2b_sandboxes s where not `+e2bAlive+`)
		update snapshots p set expires_at = now()
		where expires_at > now() and encode(name, 'escape') ~ ('^' || $1 || '[0-9a-f-]{36}$')
			and not exists (select from e2b_sandboxes where snapshot_id = p.id)
			and not exists (select from e2b_sandboxes where phase = 'pausing' and held_id = p.sandbox_id)`, E2BPrefix)
	return err
}

// E2BPrefix begins the names of the snapshots and held sandboxes that stand for an E2BSandbox, whose id follows.
const E2BPrefix = "e2b:"

// E2BSnapshots lists the snapshots that the tenant's users have taken, newest first. sandbox and name may be empty.
func (s *Store) E2BSnapshots(ctx context.Context, tenant int32, sandbox, name string, page Page) (snapshots []jobs.Snapshot, next string, err error) {
	before, limit, err := page.bounds()
	if err != nil {
		return nil, "", err
	}
	snapshots, err = collect(ctx, s.pool, scanSnapshot, "select "+snapshotColumns+` from snapshots s
		where tenant_id = $1 and id < $2 and `+isListed+` and position($4::bytea in name) <> 1 and $5::bytea in ('', name)
			and ($6 or sandbox_id = $7 or exists (select from jobs j where j.id = s.sandbox_id and j.name = $8))
		order by id desc limit $3`,
		tenant, before, limit+1, toBytes(E2BPrefix), toBytes(name), sandbox == "", toUUID(sandbox), toBytes(E2BPrefix+sandbox))
	if len(snapshots) > limit {
		snapshots, next = snapshots[:limit], snapshots[limit-1].ID
	}
	return snapshots, next, err
}
