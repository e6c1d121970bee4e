package sandbox

import "errors"

// MemoryReporter is an Instance that can say how much of the host's memory it takes now.
type MemoryReporter interface {
	// MemoryInUse includes the instance's own overhead. It may include a little that the host could take back.
	MemoryInUse() (int64, error)
}

// MemoryInUse returns how much of the host's memory the sandbox takes now, which is none once it is destroyed.
// Any goroutine may call it. The error is errors.ErrUnsupported if the backend cannot tell.
func (s *Sandbox) MemoryInUse() (int64, error) {
	reporter, ok := s.instance.(MemoryReporter)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	if !s.Alive() {
		return 0, nil
	}
	return reporter.MemoryInUse()
}
