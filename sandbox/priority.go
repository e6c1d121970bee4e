package sandbox

// Prioritizer is an Instance whose share of the host's cores can change while it runs.
type Prioritizer interface {
	// SetBackground gives the instance only the CPU time that no other sandbox wants, or undoes that.
	SetBackground(background bool) error
}

// SetBackground keeps a sandbox that holds no slot from slowing those that do. It does nothing if the backend cannot.
func (s *Sandbox) SetBackground(background bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.background = background
	return s.applyPriority()
}

// raisePriority takes the sandbox out of the background until lower is called, for work of kiln's that has a deadline.
// A failure only makes that work slower.
func (s *Sandbox) raisePriority() (lower func()) {
	set := func(urgent bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.urgent = urgent
		_ = s.applyPriority()
	}
	set(true)
	return func() { set(false) }
}

func (s *Sandbox) applyPriority() error {
	if instance, ok := s.instance.(Prioritizer); ok && !s.destroyed {
		return instance.SetBackground(s.background && !s.urgent)
	}
	return nil
}

// Pinner is an Instance that runs a command faster on a core of its own.
type Pinner interface {
	// Pin keeps the instance on one core until unpin is called. It does nothing if that would not help, or if no core is free.
	Pin() (unpin func())
}
