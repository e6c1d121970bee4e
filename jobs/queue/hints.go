package queue

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Topic is a kind of hint.
type Topic string

// The topics.
const (
	// Backlog says that jobs have joined their lanes.
	Backlog Topic = "backlog"
	// Finished names jobs that have ended, and their batches. Completed names batches that have.
	Finished  Topic = "finished"
	Completed Topic = "completed"
	// Cancelled says that some running job has been cancelled.
	Cancelled Topic = "cancelled"
	// Fleet says that a worker has come, gone or changed. Vacancy says that the leader has resigned.
	Fleet   Topic = "fleet"
	Vacancy Topic = "vacancy"
	// Images names images that waiting jobs need. With no names, it asks workers to list theirs again.
	Images Topic = "images"
	// Followed names jobs that someone follows. It is repeated for as long as they do.
	Followed Topic = "followed"
	// Printed names followed jobs whose output in Redis has been brought up to date.
	Printed Topic = "printed"
	// Stepped names held sandboxes that have been sent a step.
	Stepped Topic = "stepped"
	// Outbox says that there are webhooks to send.
	Outbox Topic = "outbox"
)

const (
	// maxHintWords bounds what piles up while Redis is slow. Past it, a hint names nothing.
	maxHintWords = 4096
	hintTimeout  = time.Second
)

// Announce sends a hint to the topic's listeners on every node. It never blocks,
// and the hint may be lost. Words hold no spaces; none means "look at everything".
func (q *Queue) Announce(topic Topic, words ...string) { q.hints.announce(topic, words) }

// Listen calls hear with the words of each hint until stop is called, and with
// none whenever hints may have been missed. hear must be quick, and not call the queue.
func (q *Queue) Listen(topic Topic, hear func(words []string)) (stop func()) {
	return q.hints.listen(topic, hear)
}

// Bell is Listen for a loop that only needs waking. Rings that come while it is busy count as one.
func (q *Queue) Bell(topic Topic) (bell <-chan struct{}, stop func()) {
	ring := make(chan struct{}, 1)
	return ring, q.Listen(topic, func([]string) { nudge(ring) })
}

func nudge(bell chan<- struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}

type listener struct{ hear func([]string) }

// hints passes hints to this process's listeners directly, and to others through one pub/sub connection.
type hints struct {
	redis  *redis.Client
	pubsub *redis.PubSub
	// prefix keeps apart two kilns in different databases of one Redis, whose channels are shared.
	prefix string
	// sender starts each message, so that this process can skip its own.
	sender string

	mu        sync.Mutex
	listeners map[Topic][]*listener
	unsent    map[Topic][]string

	changed, closing chan struct{}
	sent, received   chan struct{}
}

func startHints(ctx context.Context, client *redis.Client) *hints {
	h := &hints{
		redis: client, pubsub: client.Subscribe(ctx), prefix: fmt.Sprintf("kiln:%d:", client.Options().DB), sender: rand.Text()[:8],
		listeners: map[Topic][]*listener{}, unsent: map[Topic][]string{},
		changed: make(chan struct{}, 1), closing: make(chan struct{}), sent: make(chan struct{}), received: make(chan struct{}),
	}
	go h.send(ctx)
	go h.receive(h.pubsub.ChannelWithSubscriptions())
	return h
}

func (h *hints) close() error {
	close(h.closing)
	<-h.sent
	err := h.pubsub.Close()
	<-h.received
	return err
}

func (h *hints) announce(topic Topic, words []string) {
	h.deliver(topic, words)
	h.mu.Lock()
	defer h.mu.Unlock()
	earlier, pending := h.unsent[topic]
	if len(words) == 0 || pending && earlier == nil || len(earlier)+len(words) > maxHintWords {
		h.unsent[topic] = nil
	} else {
		h.unsent[topic] = append(earlier, words...)
	}
	nudge(h.changed)
}

func (h *hints) deliver(topic Topic, words []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.listeners[topic] {
		l.hear(words)
	}
}

func (h *hints) listen(topic Topic, hear func([]string)) (stop func()) {
	l := &listener{hear}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.listeners[topic] = append(h.listeners[topic], l)
	nudge(h.changed)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.listeners[topic] = slices.DeleteFunc(h.listeners[topic], func(other *listener) bool { return other == l })
		if len(h.listeners[topic]) == 0 {
			delete(h.listeners, topic)
			nudge(h.changed)
		}
	}
}

// send does all the talking to Redis. It ignores errors: hints may be lost, and
// go-redis remembers a subscription that failed and makes it when it reconnects.
func (h *hints) send(ctx context.Context) {
	defer close(h.sent)
	var subscribed []Topic
	for closing := false; !closing; {
		select {
		case <-h.changed:
		case <-h.closing:
			closing = true
		}
		h.mu.Lock()
		unsent, wanted := h.unsent, slices.Collect(maps.Keys(h.listeners))
		h.unsent = map[Topic][]string{}
		h.mu.Unlock()

		ctx, cancel := context.WithTimeout(ctx, hintTimeout)
		if added := h.channels(wanted, subscribed); len(added) > 0 {
			_ = h.pubsub.Subscribe(ctx, added...)
		}
		if dropped := h.channels(subscribed, wanted); len(dropped) > 0 {
			_ = h.pubsub.Unsubscribe(ctx, dropped...)
		}
		subscribed = wanted
		_, _ = h.redis.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for topic, words := range unsent {
				pipe.Publish(ctx, h.prefix+string(topic), h.sender+" "+strings.Join(words, " "))
			}
			return nil
		})
		cancel()
	}
}

func (h *hints) channels(topics, except []Topic) (names []string) {
	for _, topic := range topics {
		if !slices.Contains(except, topic) {
			names = append(names, h.prefix+string(topic))
		}
	}
	return names
}

func (h *hints) receive(messages <-chan any) {
	defer close(h.received)
	for message := range messages {
		switch m := message.(type) {
		case *redis.Subscription:
			h.deliver(Topic(strings.TrimPrefix(m.Channel, h.prefix)), nil)
		case *redis.Message:
			if sender, words, _ := strings.Cut(m.Payload, " "); sender != h.sender {
				h.deliver(Topic(strings.TrimPrefix(m.Channel, h.prefix)), strings.Fields(words))
			}
		}
	}
}
