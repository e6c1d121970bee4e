package watch

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs/queue/notify"
)

// bells rings those who wait for ids.
type bells struct {
	stop func()
	mu   sync.Mutex
	byID map[string]map[chan struct{}]struct{}
}

func newBells() *bells { return &bells{byID: map[string]map[chan struct{}]struct{}{}} }

// listen returns bells that ring for the ids that a topic names, and for all when it names none.
func listen(bus *notify.Bus, topic notify.Topic) *bells {
	b := newBells()
	b.stop = bus.Listen(topic, func(ids []string) {
		if len(ids) == 0 {
			ids = b.ids()
		}
		b.ring(ids...)
	})
	return b
}

// ids returns those that someone waits for.
func (b *bells) ids() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.byID))
}

func (b *bells) ring(ids ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range ids {
		for bell := range b.byID[id] {
			sleep.Wake(bell)
		}
	}
}

func (b *bells) add(id string, bell chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byID[id] == nil {
		b.byID[id] = map[chan struct{}]struct{}{}
	}
	b.byID[id][bell] = struct{}{}
}

func (b *bells) remove(id string, bell chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.byID[id], bell)
	if len(b.byID[id]) == 0 {
		delete(b.byID, id)
	}
}

// watch returns a bell that rings whenever one of the sources does for id.
func watch(id string, sources ...*bells) (_ <-chan struct{}, forget func()) {
	id, bell := strings.ToLower(id), make(chan struct{}, 1)
	for _, source := range sources {
		source.add(id, bell)
	}
	return bell, func() {
		for _, source := range sources {
			source.remove(id, bell)
		}
	}
}
