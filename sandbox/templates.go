package sandbox

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// TemplateAfter is how many starts a spec needs before it gets a template. Fewer starts would not repay its cost.
const TemplateAfter = 3

const (
	maxTemplates = 8
	// maxEarlyTemplates bounds those with a Preload that exist, for another to be made at its first start.
	maxEarlyTemplates = 2
	// maxShapes bounds the specs whose demand is counted.
	maxShapes = 256
	// templateRetry is how long a spec starts cold after its template has failed.
	templateRetry = time.Minute
)

// Templates keeps what new sandboxes are copied from, a boot snapshot or a zygote, for the few specs that are in demand.
// A template has seen no job. It lives no longer than the process, so none can be stale.
type Templates[T io.Closer] struct {
	make func(context.Context, Spec) (T, error)
	log  *slog.Logger

	mu     sync.Mutex
	demand *simplelru.LRU[string, *demand]
	kept   *simplelru.LRU[string, *Template[T]]
	// preloaded counts the templates with a Preload that exist, kept or not.
	preloaded int
}

type demand struct {
	starts    int
	making    bool
	notBefore time.Time
}

// Template holds a Source, which is closed when its last user releases it.
type Template[T io.Closer] struct {
	Source T

	set       *Templates[T]
	key       string
	preloaded bool
	users     int // The set counts as one user while it keeps the template.
}

// NewTemplates keeps what makeOne makes.
func NewTemplates[T io.Closer](makeOne func(context.Context, Spec) (T, error), log *slog.Logger) *Templates[T] {
	s := &Templates[T]{make: makeOne, log: log}
	// These fail only for a size below one.
	s.demand, _ = simplelru.NewLRU[string, *demand](maxShapes, nil)
	s.kept, _ = simplelru.NewLRU(maxTemplates, func(_ string, template *Template[T]) { template.release() })
	return s
}

// Acquire returns spec's template, making it if the spec has been started often enough, or nil if spec must start cold.
func (s *Templates[T]) Acquire(ctx context.Context, spec Spec) *Template[T] {
	if len(spec.Layers) > 0 {
		return nil // Layers of changes are many and short-lived, and would push out the templates that all jobs use.
	}
	key := spec.Key()
	s.mu.Lock()
	defer s.mu.Unlock()
	if template, ok := s.kept.Get(key); ok {
		template.users++
		return template
	}
	wanted := s.demandFor(key)
	wanted.starts++
	needed := TemplateAfter
	if spec.Preload != nil && spec.LongLived && s.preloaded < maxEarlyTemplates {
		needed = 1 // Its server has to start in any case, and that takes much longer than saving it.
	}
	if wanted.starts < needed || wanted.making || time.Now().Before(wanted.notBefore) {
		return nil
	}

	template := &Template[T]{set: s, key: key, users: 2, preloaded: spec.Preload != nil}
	if template.preloaded {
		s.preloaded++
	}
	wanted.making = true
	s.mu.Unlock()
	source, err := s.make(ctx, spec)
	s.mu.Lock()
	if err != nil {
		if ctx.Err() == nil {
			s.log.Warn("no template, starting cold", "image", spec.Image.Name, "error", err)
		}
		*wanted = demand{notBefore: time.Now().Add(templateRetry)}
		template.uncount()
		return nil
	}
	// An evicted spec needs many more starts to get a template again, so that many shapes do not thrash.
	*wanted = demand{starts: -10 * TemplateAfter}
	template.Source = source
	s.kept.Remove(key)
	s.kept.Add(key, template)
	return template
}

func (s *Templates[T]) demandFor(key string) *demand {
	wanted, ok := s.demand.Get(key)
	if !ok {
		wanted = &demand{}
		s.demand.Add(key, wanted)
	}
	return wanted
}

// Close lets go of every template.
func (s *Templates[T]) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept.Purge()
}

// Release ends one use of the template.
func (t *Template[T]) Release() {
	t.set.mu.Lock()
	defer t.set.mu.Unlock()
	t.release()
}

func (t *Template[T]) release() {
	t.users--
	if t.users > 0 {
		return
	}
	t.uncount()
	if err := t.Source.Close(); err != nil {
		t.set.log.Warn("remove template", "error", err)
	}
}

func (t *Template[T]) uncount() {
	if t.preloaded {
		t.set.preloaded--
	}
}

// Discard stops a template that has failed from being handed out again. It is not a Release.
func (t *Template[T]) Discard() {
	t.set.mu.Lock()
	defer t.set.mu.Unlock()
	if kept, _ := t.set.kept.Peek(t.key); kept == t {
		t.set.kept.Remove(t.key)
		*t.set.demandFor(t.key) = demand{notBefore: time.Now().Add(templateRetry)}
	}
}
