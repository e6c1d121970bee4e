package pull

import (
	"sync"

	"example.com/kiln/store"
)

// Progress counts the bytes of one pull. It is safe for concurrent use.
type Progress struct {
	mu    sync.Mutex
	state store.PullProgress
}

// Part is one file of a pull. Whatever is written to it counts, up to its size.
type Part struct {
	progress *Progress
	left     int64
}

// Add announces a file.
func (p *Progress) Add(size int64) *Part {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state.Total += size
	return &Part{progress: p, left: size}
}

func (p *Part) Write(data []byte) (int, error) {
	p.progress.mu.Lock()
	defer p.progress.mu.Unlock()
	p.count(int64(len(data)))
	p.progress.state.Failure = ""
	return len(data), nil
}

// Complete counts what is left of the file, which may have needed no transfer.
func (p *Part) Complete() {
	p.progress.mu.Lock()
	defer p.progress.mu.Unlock()
	p.count(p.left)
}

func (p *Part) count(bytes int64) {
	bytes = min(bytes, p.left)
	p.left -= bytes
	p.progress.state.Bytes += bytes
}

// fail notes why a try has failed, and starts the count again.
func (p *Progress) fail(reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = store.PullProgress{Failure: reason}
}

func (p *Progress) read() store.PullProgress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state
}
