package runner

import (
	"sync/atomic"

	"example.com/kiln/internal/mask"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// Access reaches the processes, files and ports of an open held sandbox, whether or not a step is running.
// Any number of goroutines may use it, and none may change its fields.
type Access struct {
	Live *sandbox.Live
	// Job is the sandbox's resolved job.
	Job *jobs.Job
	// Env and Dir are the variables and the working directory of a step that sets none of its own.
	Env map[string]string
	Dir string

	masks *atomic.Pointer[mask.Set]
}

// Secrets returns the secrets to mask: those of the sandbox, and of every step so far. It is nil if there are none.
func (a Access) Secrets() *mask.Set { return a.masks.Load() }

// Events returns the events that belong to no step, since the last call or the last step.
func (s *Session) Events() []jobs.AuditEvent {
	s.held.auditBackground()
	events := s.attempt.run.Events
	// The events that are handed over must not be added to any more.
	s.attempt.run.Events = nil
	clear(s.attempt.audited.lastCommand)
	clear(s.attempt.audited.otherEgress)
	return events
}

// Access returns the way into an open session's sandbox. It is valid until the session is paused or closed.
func (s *Session) Access() Access {
	h := s.held
	return Access{Live: h.live, Job: h.base.job, Env: h.base.env, Dir: h.base.dir, masks: &h.masks}
}
