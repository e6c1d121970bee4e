package mask

// Longest returns the length of the longest secret. A nil set has none.
func (s *Set) Longest() int {
	if s == nil {
		return 0
	}
	// States are numbered by depth, so a secret of the greatest length ends at the last.
	return int(s.states[len(s.states)-1].matched)
}

// Switch makes the stream mask the secrets of set from now on, and in the text that it has yet to emit.
func (s *Stream) Switch(set *Set) {
	unsent := s.pending[min(max(s.hidden-s.offset, 0), len(s.pending)):]
	*s = Stream{set: set, emit: s.emit}
	s.Add(unsent)
}
