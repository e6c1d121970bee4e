package sandbox

import "time"

// Prioritizer is an Instance whose share of the host's cores can change while it runs.
type Prioritizer interface {
	// SetBackground gives the instance only the CPU time that no other sandbox wants, or undoes that.
	SetBackground(background bool) error
	// HostCPU returns all the time that the host's cores have spent on the instance.
	HostCPU() (time.Duration, error)
}

// SetBackground keeps a sandbox that holds no slot from slowing those that do. It does nothing if the backend cannot.
func (s *Sandbox) SetBackground(background bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.background = background
	return s.applyPriority()
}

// RaisePriority takes the sandbox out of the background until lower is called, once. Any goroutine may call it.
// A failure only makes the sandbox slower.
func (s *Sandbox) RaisePriority() (lower func()) {
	add := func(count int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.raised += count
		_ = s.applyPriority()
	}
	add(1)
	return func() { add(-1) }
}

// HostCPU returns all the time that the host's cores have spent on the sandbox. Any goroutine may call it.
// It is zero if the backend cannot tell, and once the sandbox has ended.
func (s *Sandbox) HostCPU() time.Duration {
	instance, ok := s.instance.(Prioritizer)
	if !ok || !s.Alive() {
		return 0
	}
	used, _ := instance.HostCPU()
	return used
}

func (s *Sandbox) applyPriority() error {
	if instance, ok := s.instance.(Prioritizer); ok && !s.destroyed {
		return instance.SetBackground(s.background && s.raised == 0)
	}
	return nil
}

// Pinner is an Instance that runs a command faster on a core of its own.
type Pinner interface {
	// Pin keeps the instance on one core until unpin is called. It does nothing if that would not help, or if no core is free.
	Pin() (unpin func())
	// PinForLife is Pin for an instance that will run many short commands and then be destroyed.
	PinForLife()
}

// ExpectManyRuns says that the sandbox is about to run many commands without a rest. Call it at most once.
func (s *Sandbox) ExpectManyRuns() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if instance, ok := s.instance.(Pinner); ok && !s.destroyed {
		instance.PinForLife()
	}
}
