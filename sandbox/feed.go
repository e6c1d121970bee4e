package sandbox

import (
	"sync"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/sandbox/wire"
)

// Feed is a stdin whose bytes come while its command runs. It keeps all that the command has not yet read,
// so its writer never waits, and must bound what it writes.
type Feed struct {
	changed chan struct{}

	mu      sync.Mutex
	pending []byte
	closed  bool
}

// NewFeed returns an empty feed, for one command.
func NewFeed() *Feed { return &Feed{changed: make(chan struct{}, 1)} }

// Add appends a copy of data.
func (f *Feed) Add(data []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending = append(f.pending, data...)
	sleep.Wake(f.changed)
}

// Close ends the stdin after what has been added.
func (f *Feed) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	sleep.Wake(f.changed)
}

func (f *Feed) take() (chunk []byte, ended bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	size := min(len(f.pending), wire.ChunkBytes)
	chunk, f.pending = f.pending[:size:size], f.pending[size:]
	return chunk, size == 0 && f.closed
}

// pump sends the feed to an agent, a chunk each time that it asks for more, until stop is closed.
// A broken connection shows where it is read.
func (f *Feed) pump(conn *wire.Conn, more, stop <-chan struct{}) {
	for next := more; ; {
		select {
		case <-next:
		case <-stop:
			return
		}
		switch chunk, ended := f.take(); {
		case ended:
			_ = conn.Write(wire.KindEnd, nil)
			return
		case len(chunk) == 0:
			next = f.changed
		default:
			_ = conn.Write(wire.KindStdin, chunk)
			next = more
		}
	}
}
