package store

import (
	"context"
	"time"
)

// e2bPauseLease is how long a pause is left to the API node that began it, and how long a failed one waits for another try.
const e2bPauseLease = 30 * time.Second

// BeginE2BPause moves a running sandbox to the phase E2BPausing, or returns ErrNotFound. See E2BSandbox.PauseMemory.
func (s *Store) BeginE2BPause(ctx context.Context, box E2BSandbox, memory *bool) (E2BSandbox, error) {
	return s.oneE2BSandbox(ctx, changingE2B(`
		update e2b_sandboxes s set phase = 'pausing', pause_id = gen_random_uuid(), pause_memory = $3, due_at = now() + $4
		where s.id = $1 and s.held_id = $2 and s.phase = 'running' and `+e2bAlive, e2bHeldUntil, selectChangedE2B),
		toUUID(box.ID), toUUID(box.HeldID), memory, e2bPauseLease)
}

// ClaimE2BPauses returns sandboxes for the caller to pause, each with its creator: those whose
// timeout has come, which keep their memory as their settings say, and those whose pause another has left.
func (s *Store) ClaimE2BPauses(ctx context.Context) ([]E2BAccess, error) {
	return collect(ctx, s.pool, scanE2BAccess, changingE2B(`
		update e2b_sandboxes s set phase = 'pausing', due_at = now() + $1,
			pause_id = case s.phase when 'pausing' then s.pause_id else gen_random_uuid() end,
			pause_memory = case s.phase when 'pausing' then s.pause_memory else nullif((s.settings -> 'auto_pause_memory')::boolean, true) end
		where s.due_at <= now() and `+e2bAlive, e2bHeldUntil,
		"select "+e2bAccessColumns+" from s join api_keys k on k.id = s.key_id join tenants t on t.id = s.tenant_id"), e2bPauseLease)
}

// FinishE2BPause records the snapshot of a pause. It can be repeated. It returns ErrNotFound if the sandbox has no use for it.
func (s *Store) FinishE2BPause(ctx context.Context, box E2BSandbox, snapshot string) (E2BSandbox, error) {
	return s.oneE2BSandbox(ctx, changingE2B(`
		update e2b_sandboxes s set phase = 'paused', snapshot_id = $3, due_at = null, end_at = least(end_at, now())
		where s.id = $1 and s.pause_id = $2 and s.phase <> 'running'`, e2bHeldUntil, selectChangedE2B),
		toUUID(box.ID), toUUID(box.PauseID), toUUID(snapshot))
}

// AbandonE2BPause lets a sandbox run on after its pause has failed.
func (s *Store) AbandonE2BPause(ctx context.Context, box E2BSandbox) error {
	_, err := s.pool.Exec(ctx, `
		update e2b_sandboxes set phase = 'running', due_at = case when auto_pause then greatest(end_at, now() + $3) end
		where id = $1 and pause_id = $2 and phase = 'pausing'`, toUUID(box.ID), toUUID(box.PauseID), e2bPauseLease)
	return err
}

// ResumeE2BSandbox records the held sandbox that has opened from a paused one's snapshot, and lives for timeout.
// It returns ErrNotFound if the sandbox is no longer paused in that snapshot, or the held sandbox has ended.
func (s *Store) ResumeE2BSandbox(ctx context.Context, box E2BSandbox, held string, timeout time.Duration) (E2BSandbox, error) {
	return s.oneE2BSandbox(ctx, changingE2B(`
		update e2b_sandboxes s set phase = 'running', held_id = $3, snapshot_id = null, end_at = now() + $4, due_at = case when auto_pause then now() + $4 end
		where s.id = $1 and s.snapshot_id = $2 and exists (select from queue where job_id = $3 and not cancelled and expires_at > now())`,
		e2bHeldUntil, selectChangedE2B), toUUID(box.ID), toUUID(box.SnapshotID), toUUID(held), timeout)
}
