package worker

import "sync"

// heldSandboxes has the worker's held sandboxes, from their claim until their sessions are closed.
type heldSandboxes struct {
	mu   sync.Mutex
	byID map[string]*heldSandbox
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
