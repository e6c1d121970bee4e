package dispatch

import (
	"context"
	"sync"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs/queue/notify"
)

// mailbox collects the names in a topic's notifications while the dispatcher is busy.
type mailbox struct {
	// wake receives after each notification.
	wake chan struct{}
	stop func()

	mu    sync.Mutex
	names []string
	// missed says that a notification named nothing, or may have been lost.
	missed bool
}

func newMailbox(bus *notify.Bus, topic notify.Topic) *mailbox {
	m := &mailbox{wake: make(chan struct{}, 1)}
	m.stop = bus.Listen(topic, func(names []string) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.names, m.missed = append(m.names, names...), m.missed || len(names) == 0
		sleep.Wake(m.wake)
	})
	return m
}

func (m *mailbox) take() (names []string, missed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	names, missed, m.names, m.missed = m.names, m.missed, nil, false
	return names, missed
}

// applyChanges brings the window up to date with what other nodes have announced. What they failed to announce waits for a review.
func (d *dispatcher) applyChanges(ctx context.Context) error {
	finished, missedFinished := d.finished.take()
	vacated, missedVacated := d.vacated.take()
	d.reviews.due = d.reviews.due || missedFinished || missedVacated
	for _, id := range finished {
		d.window.remove(id)
	}
	if len(vacated) == 0 {
		return nil
	}
	// Such a job may have been released again since, so Postgres must say where it is.
	still, err := d.Store.InWindow(ctx, vacated)
	if err != nil {
		return err
	}
	for _, id := range vacated {
		d.window.remove(id)
	}
	for _, job := range still {
		d.window.put(job)
	}
	d.backlogReads.due = true
	return nil
}
