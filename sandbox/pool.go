package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Pool starts sandboxes ahead of need, for the specs that have been asked for
// more than once. It has no way to take a used one back.
type Pool struct {
	backend Backend
	slots   int
	log     *slog.Logger

	ctx    context.Context // It bounds the starts that no caller waits for.
	cancel context.CancelFunc
	work   sync.WaitGroup
	// destroying bounds the sandboxes that are being destroyed at once.
	destroying chan struct{}

	mu sync.Mutex
	// spares is oldest first.
	spares []*spare
	seen   *simplelru.LRU[string, struct{}]
}

// spare is a sandbox that is starting or waiting.
type spare struct {
	key string
	// wanted is closed when it leaves the pool, which cuts short any delay before its start or its warm-up.
	wanted chan struct{}
	// started is when its agent first answered. It is nil until then.
	started atomic.Pointer[time.Time]
	// box and err are set once ready is closed.
	ready chan struct{}
	box   *Sandbox
	err   error
}

const (
	// idleAfter is how long a spare waits before the worker counts as idle. The spare then warms up.
	// Its replacement starts after the same delay, so that the start does not compete with a short job.
	idleAfter = 40 * time.Millisecond
	// pingAfter is how long a spare may wait before Take checks that it is still alive.
	pingAfter = time.Second
	// layerSpareLife is how long a spare with layers waits. It keeps their bytes on disk even after they are deleted.
	layerSpareLife = 30 * time.Second
)

// waited is how long the spare has been started, or zero.
func (s *spare) waited() time.Duration {
	if started := s.started.Load(); started != nil {
		return time.Since(*started)
	}
	return 0
}

// staysFor waits for span, and reports whether the spare stayed in the pool all that time.
func (s *spare) staysFor(span time.Duration) bool {
	select {
	case <-s.wanted:
		return false
	case <-time.After(span):
		return true
	}
}

// NewPool returns a pool for a worker that runs slots jobs at a time.
func NewPool(backend Backend, slots int, log *slog.Logger) *Pool {
	p := &Pool{backend: backend, slots: slots, log: log, destroying: make(chan struct{}, 2*slots)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.seen, _ = simplelru.NewLRU[string, struct{}](maxShapes, nil) // The size is valid.
	return p
}

// Take returns a never-used sandbox, and whether it was waiting ready. The caller gives it to Discard.
func (p *Pool) Take(ctx context.Context, spec Spec) (box *Sandbox, hit bool, err error) {
	next, hit := p.next(spec)
	if next != nil {
		select {
		case <-next.ready:
		case <-ctx.Done():
			p.work.Go(func() { p.drop(next) })
			return nil, false, context.Cause(ctx)
		}
		// A sandbox that died while it waited must not be mistaken for one that the job killed.
		if next.err == nil && (next.waited() < pingAfter || next.box.Ping(ctx) == nil) {
			return next.box, hit, nil
		}
		p.drop(next)
	}
	box, err = Start(ctx, p.backend, spec)
	return box, false, err
}

// next takes the oldest spare of spec, if there is one, and starts others in its place.
func (p *Pool) next(spec Spec) (next *spare, ready bool) {
	key := spec.Key()
	p.mu.Lock()
	defer p.mu.Unlock()
	_, repeated := p.seen.Get(key)
	p.seen.Add(key, struct{}{})
	// A spare would keep a GPU from others, or run a checkpoint's processes before their time.
	if !repeated || spec.GPUs > 0 || spec.Checkpoint != "" || p.ctx.Err() != nil {
		return nil, false
	}

	same := func(s *spare) bool { return s.key == key }
	var delay time.Duration
	if i := slices.IndexFunc(p.spares, same); i >= 0 {
		next = p.remove(i)
		ready = next.started.Load() != nil
		if next.waited() > idleAfter {
			delay = idleAfter
		}
	}
	p.add(key, spec, delay)
	// A job that has to wait for its spare shows that one more is needed.
	if next != nil && !ready && len(slices.DeleteFunc(slices.Clone(p.spares), func(s *spare) bool { return !same(s) })) < p.slots {
		p.add(key, spec, 0)
	}
	return next, ready
}

func (p *Pool) remove(index int) *spare {
	s := p.spares[index]
	p.spares = slices.Delete(p.spares, index, index+1)
	close(s.wanted)
	return s
}

func (p *Pool) add(key string, spec Spec, delay time.Duration) {
	if len(p.spares) >= 2*p.slots+1 {
		oldest := p.remove(0)
		p.work.Go(func() { p.drop(oldest) })
	}
	next := &spare{key: key, wanted: make(chan struct{}), ready: make(chan struct{})}
	p.spares = append(p.spares, next)
	if spec.Layered() {
		p.work.Go(func() { p.expire(next, layerSpareLife) })
	}
	p.work.Go(func() {
		defer close(next.ready)
		next.staysFor(delay)
		next.box, next.err = Start(p.ctx, p.backend, spec)
		if next.err != nil {
			return
		}
		next.started.Store(new(time.Now()))
		switch {
		case next.box.Warm() && next.staysFor(idleAfter):
			next.err = next.box.warmUp(p.ctx)
		case spec.Preload != nil && next.staysFor(idleAfter):
			next.err = next.box.Preload(p.ctx, *spec.Preload)
		}
	})
}

// expire destroys a spare that nobody has taken after life.
func (p *Pool) expire(s *spare, life time.Duration) {
	if !s.staysFor(life) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.spares, s); i >= 0 {
		p.remove(i)
		p.work.Go(func() { p.drop(s) })
	}
}

func (p *Pool) drop(s *spare) {
	<-s.ready
	if s.box != nil {
		p.destroy(s.box)
	}
}

// WaitForSpares returns once each of the current spares has started and warmed up, or has failed to.
func (p *Pool) WaitForSpares() {
	p.mu.Lock()
	spares := slices.Clone(p.spares)
	p.mu.Unlock()
	for _, s := range spares {
		<-s.ready
	}
}

// Discard destroys a sandbox in the background, so that its job's result need not wait.
func (p *Pool) Discard(box *Sandbox) {
	p.destroying <- struct{}{}
	p.work.Go(func() {
		defer func() { <-p.destroying }()
		p.destroy(box)
	})
}

func (p *Pool) destroy(box *Sandbox) {
	if err := box.Destroy(); err != nil && !errors.Is(err, context.Canceled) {
		p.log.Error("destroy sandbox", "backend", p.backend.Name(), "error", err)
	}
}

// Close destroys the spares and waits until the discarded sandboxes are gone. No other call may be under way.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	for len(p.spares) > 0 {
		s := p.remove(0)
		p.work.Go(func() { p.drop(s) })
	}
	p.mu.Unlock()
	p.work.Wait()
}
