package mask

import "slices"

// Mask stands for one secret, or for several that overlap.
const Mask = "***"

// chunkBytes is how much a stream reads before it emits the text that can no longer be part of a secret.
const chunkBytes = 32 << 10

// Stream masks a text that comes in chunks. How the text is divided makes no difference.
type Stream struct {
	set   *Set
	emit  func([]byte)
	state int32

	// pending is the end of the text, which may yet prove to be part of a secret. It starts at offset.
	pending []byte
	offset  int
	// found holds the secrets in pending, in order and without overlaps.
	found []span
	// hidden is the offset at which the last emitted mask ends.
	hidden int
	out    []byte
}

type span struct{ start, end int }

// Stream returns a stream that hands the masked text to emit, which must not keep its argument.
func (s *Set) Stream(emit func([]byte)) *Stream { return &Stream{set: s, emit: emit} }

// Add takes the next part of the text.
func (s *Stream) Add(text []byte) {
	for chunk := range slices.Chunk(text, chunkBytes) {
		end := s.offset + len(s.pending)
		s.pending = append(s.pending, chunk...)
		for _, b := range chunk {
			end++
			s.state = s.set.next(s.state, b)
			if length := s.set.states[s.state].matched; length > 0 {
				s.note(span{end - int(length), end})
			}
		}
		s.flush(end - int(s.set.states[s.state].open))
	}
}

// End emits the rest, and leaves the stream ready for another text.
// If cut is set, the text was truncated, so a final part that is the start of a secret is masked too.
func (s *Stream) End(cut bool) {
	end := s.offset + len(s.pending)
	if open := int(s.set.states[s.state].open); cut && open > 0 {
		s.note(span{end - open, end})
	}
	s.flush(end)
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

// flush emits the text before the offset settled, where no further secret can start.
func (s *Stream) flush(settled int) {
	out := s.out[:0]
	copyUpTo := func(end int) {
		if start := max(s.offset, s.hidden); start < end {
			out = append(out, s.pending[start-s.offset:end-s.offset]...)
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
	s.found = drop(s.found, done)
	s.pending = drop(s.pending, settled-s.offset)
	s.offset, s.out = settled, out
	if len(out) > 0 {
		s.emit(out)
	}
}

// drop removes the first n items of a queue. It moves the rest to the front only
// if that costs no more than n, so that the queue's array is reused and the total time stays linear.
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
		free := limit - len(masked)
		masked = append(masked, part[:min(len(part), free)]...)
		truncated = truncated || len(part) > free
	})
	for chunk := range slices.Chunk(text, chunkBytes) {
		stream.Add(chunk)
		if truncated {
			return masked, true
		}
	}
	stream.End(cut)
	return masked, truncated
}
