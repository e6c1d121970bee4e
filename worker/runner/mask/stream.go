package mask

import "slices"

// Mask stands for one secret, or for several that overlap.
const Mask = "***"

// pieceBytes is how much a stream takes in before it passes on what is settled.
const pieceBytes = 32 << 10

// Stream masks a text that comes in pieces. How the text is divided makes no difference.
type Stream struct {
	set   *Set
	emit  func([]byte)
	state int32

	// held is the end of the text, which may yet prove to be part of a secret. It starts at offset.
	held   []byte
	offset int
	// found holds the secrets in held, in order and without overlaps.
	found []span
	// hidden is the offset up to which the masks that were passed on reach.
	hidden int
	out    []byte
}

type span struct{ start, end int }

// Stream returns a stream that hands the masked text to emit, which must not keep its argument.
func (s *Set) Stream(emit func([]byte)) *Stream { return &Stream{set: s, emit: emit} }

// Add takes the next part of the text.
func (s *Stream) Add(text []byte) {
	for piece := range slices.Chunk(text, pieceBytes) {
		end := s.offset + len(s.held)
		s.held = append(s.held, piece...)
		for _, b := range piece {
			end++
			s.state = s.set.next(s.state, b)
			if length := s.set.states[s.state].matched; length > 0 {
				s.note(span{end - int(length), end})
			}
		}
		s.release(end - int(s.set.states[s.state].open))
	}
}

// End passes on the rest, and leaves the stream ready for another text.
// If the text was cut short, an end that starts a secret is masked too.
func (s *Stream) End(cut bool) {
	end := s.offset + len(s.held)
	if open := int(s.set.states[s.state].open); cut && open > 0 {
		s.note(span{end - open, end})
	}
	s.release(end)
	s.state = 0
}

// note records a secret that ends after all the others, and merges those that it overlaps.
func (s *Stream) note(secret span) {
	for len(s.found) > 0 && s.found[len(s.found)-1].end > secret.start {
		last := len(s.found) - 1
		secret.start = min(secret.start, s.found[last].start)
		s.found = s.found[:last]
	}
	s.found = append(s.found, secret)
}

// release passes on the text before the offset settled, where no further secret can start.
func (s *Stream) release(settled int) {
	out := s.out[:0]
	copyUpTo := func(end int) {
		if start := max(s.offset, s.hidden); start < end {
			out = append(out, s.held[start-s.offset:end-s.offset]...)
		}
	}
	done := 0
	for ; done < len(s.found) && s.found[done].start < settled; done++ {
		secret := s.found[done]
		if secret.start >= s.hidden {
			copyUpTo(secret.start)
			out = append(out, Mask...)
		}
		s.hidden = secret.end
	}
	copyUpTo(settled)
	s.found, s.held = drop(s.found, done), drop(s.held, settled-s.offset)
	s.offset, s.out = settled, out
	if len(out) > 0 {
		s.emit(out)
	}
}

// drop removes the first n items of a queue. It moves the rest to the front only
// if that costs no more than n, so that the queue's room is used again in linear time.
func drop[T any](queue []T, n int) []T {
	if len(queue)-n > n {
		return queue[n:]
	}
	return queue[:copy(queue, queue[n:])]
}

// Apply returns up to limit bytes of the masked text, and whether there was more.
// cut is as for End. The result may share memory with text, and a nil set masks nothing.
func (s *Set) Apply(text []byte, cut bool, limit int) (masked []byte, truncated bool) {
	if s == nil || !cut && !s.In(text) {
		return text[:min(len(text), limit)], len(text) > limit
	}
	masked = make([]byte, 0, min(len(text), limit))
	stream := s.Stream(func(part []byte) {
		room := limit - len(masked)
		masked = append(masked, part[:min(len(part), room)]...)
		truncated = truncated || len(part) > room
	})
	for piece := range slices.Chunk(text, pieceBytes) {
		stream.Add(piece)
		if truncated {
			return masked, true
		}
	}
	stream.End(cut)
	return masked, truncated
}
