package watch

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs/queue/notify"
)

// waiters holds the callers that wait for each job or batch, by its id.
type waiters struct {
	stop func()
	mu   sync.Mutex
	byID map[string]map[chan struct{}]struct{}
}

func newWaiters() *waiters { return &waiters{byID: map[string]map[chan struct{}]struct{}{}} }

// listen returns waiters that the topic's notifications wake. A notification that names no id wakes all of them.
func listen(bus *notify.Bus, topic notify.Topic) *waiters {
	w := newWaiters()
	w.stop = bus.Listen(topic, func(ids []string) {
		if len(ids) == 0 {
			ids = w.ids()
		}
		w.wake(ids...)
	})
	return w
}

// ids returns the ids that some caller waits for.
func (w *waiters) ids() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.byID))
}

func (w *waiters) wake(ids ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		for woken := range w.byID[id] {
			sleep.Wake(woken)
		}
	}
}

func (w *waiters) add(id string, woken chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byID[id] == nil {
		w.byID[id] = map[chan struct{}]struct{}{}
	}
	w.byID[id][woken] = struct{}{}
}

func (w *waiters) remove(id string, woken chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byID[id], woken)
	if len(w.byID[id]) == 0 {
		delete(w.byID, id)
	}
}

// subscribe returns a channel that receives whenever one of the sources wakes the waiters of id.
func subscribe(id string, sources ...*waiters) (_ <-chan struct{}, unsubscribe func()) {
	id, woken := strings.ToLower(id), make(chan struct{}, 1)
	for _, source := range sources {
		source.add(id, woken)
	}
	return woken, func() {
		for _, source := range sources {
			source.remove(id, woken)
		}
	}
}
