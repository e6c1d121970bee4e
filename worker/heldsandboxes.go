package worker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs/queue/notify"
)

// heldSandboxes has the worker's held sandboxes, from their claim until their sessions are closed.
type heldSandboxes struct {
	// pollNow brings the next poll forward.
	pollNow chan struct{}

	mu   sync.Mutex
	byID map[string]*heldSandbox
}

func newHeldSandboxes() *heldSandboxes {
	return &heldSandboxes{pollNow: make(chan struct{}, 1), byID: map[string]*heldSandbox{}}
}

func (s *heldSandboxes) add(h *heldSandbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[h.claim.JobID] = h
}

func (s *heldSandboxes) remove(h *heldSandbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, h.claim.JobID)
	close(h.ended)
}

// find returns nil if the worker has no such sandbox.
func (s *heldSandboxes) find(id string) *heldSandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byID[id]
}

func (s *heldSandboxes) all() map[string]*heldSandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byID)
}

// noteSteps handles a notification that the named sandboxes, on any worker, were sent a step.
func (s *heldSandboxes) noteSteps(ids []string) {
	if len(ids) == 0 {
		sleep.Wake(s.pollNow)
	}
	for _, id := range ids {
		if h := s.find(id); h != nil {
			h.setStepWaiting(true)
		}
	}
}

// noteChanges handles a notification that the named sandboxes, on any worker, have a cancelled step or another expiry.
func (s *heldSandboxes) noteChanges(ids []string) {
	if len(ids) == 0 || slices.ContainsFunc(ids, func(id string) bool { return s.find(id) != nil }) {
		sleep.Wake(s.pollNow)
	}
}

// watchHeldSandboxes tells the held sandboxes of their steps and their expiry, until ctx ends.
// It makes one query a tick for all of them together, and none while there are none.
func (w *Worker) watchHeldSandboxes(ctx context.Context) {
	stopSteps := w.Bus.Listen(notify.Stepped, w.held.noteSteps)
	defer stopSteps()
	stopChanges := w.Bus.Listen(notify.SandboxChanged, w.held.noteChanges)
	defer stopChanges()
	for ctx.Err() == nil {
		next := w.pollHeldSandboxes(ctx)
		sleep.UntilWoken(ctx, w.held.pollNow, next)
	}
}

// pollHeldSandboxes returns the time until the next poll is due. Only a poll ends a sandbox
// for its age, so a lost notification cannot end one whose life has been extended.
func (w *Worker) pollHeldSandboxes(ctx context.Context) (next time.Duration) {
	next = w.tick
	sandboxes := w.held.all()
	if len(sandboxes) == 0 {
		return next
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	notices, err := w.Store.SandboxNotices(call, slices.Collect(maps.Keys(sandboxes)), w.tick)
	w.retrier.postgres.Note(ctx, err)
	for _, notice := range notices {
		sandboxes[notice.ID].heed(notice)
		if notice.Left > 0 {
			next = min(next, notice.Left)
		}
	}
	return next
}
