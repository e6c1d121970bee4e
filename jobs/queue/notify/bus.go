// Package notify tells every node that something has changed in Postgres, so that none has to poll often.
//
// A notification may be lost. Whoever listens must therefore also poll, at a slow pace.
package notify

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

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs/queue"
)

const (
	// maxNames bounds the names that pile up while Redis is slow. Past it, a notification names nothing.
	maxNames    = 4096
	sendTimeout = time.Second
)

type listener struct{ handle func([]string) }

// Bus passes notifications to this process's listeners directly, and to others through one pub/sub connection.
type Bus struct {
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

// New starts a bus, which must be closed before conn is.
func New(conn *queue.Conn) *Bus {
	ctx, client := context.Background(), conn.Redis
	b := &Bus{
		redis: client, pubsub: client.Subscribe(ctx), prefix: fmt.Sprintf("kiln:%d:", client.Options().DB), sender: rand.Text()[:8],
		listeners: map[Topic][]*listener{}, unsent: map[Topic][]string{},
		changed: make(chan struct{}, 1), closing: make(chan struct{}), sent: make(chan struct{}), received: make(chan struct{}),
	}
	go b.send(ctx)
	go b.receive(b.pubsub.ChannelWithSubscriptions())
	return b
}

// Close sends the last notifications and stops the bus.
func (b *Bus) Close() error {
	close(b.closing)
	<-b.sent
	err := b.pubsub.Close()
	<-b.received
	return err
}

// Publish notifies the topic's listeners on every node, and never blocks.
// Names hold no spaces. No names means that anything may have changed.
func (b *Bus) Publish(topic Topic, names ...string) {
	b.deliver(topic, names)
	b.mu.Lock()
	defer b.mu.Unlock()
	earlier, pending := b.unsent[topic]
	if len(names) == 0 || pending && earlier == nil || len(earlier)+len(names) > maxNames {
		b.unsent[topic] = nil
	} else {
		b.unsent[topic] = append(earlier, names...)
	}
	sleep.Wake(b.changed)
}

func (b *Bus) deliver(topic Topic, names []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range b.listeners[topic] {
		l.handle(names)
	}
}

// WakeOn returns a channel that receives after each notification of the topic, until stop is called.
// Notifications that come while the receiver is busy count as one.
func (b *Bus) WakeOn(topic Topic) (wake <-chan struct{}, stop func()) {
	channel := make(chan struct{}, 1)
	return channel, b.Listen(topic, func([]string) { sleep.Wake(channel) })
}

// Listen calls handle with the names of each notification until stop is called, and with none
// whenever notifications may have been missed. handle must be quick, and must not call the bus.
func (b *Bus) Listen(topic Topic, handle func(names []string)) (stop func()) {
	l := &listener{handle}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listeners[topic] = append(b.listeners[topic], l)
	sleep.Wake(b.changed)
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.listeners[topic] = slices.DeleteFunc(b.listeners[topic], func(other *listener) bool { return other == l })
		if len(b.listeners[topic]) == 0 {
			delete(b.listeners, topic)
			sleep.Wake(b.changed)
		}
	}
}

// send does all the talking to Redis. It ignores errors: notifications may be lost, and
// go-redis remembers a subscription that failed and makes it when it reconnects.
func (b *Bus) send(ctx context.Context) {
	defer close(b.sent)
	var subscribed []Topic
	for closing := false; !closing; {
		select {
		case <-b.changed:
		case <-b.closing:
			closing = true
		}
		b.mu.Lock()
		unsent, wanted := b.unsent, slices.Collect(maps.Keys(b.listeners))
		b.unsent = map[Topic][]string{}
		b.mu.Unlock()

		ctx, cancel := context.WithTimeout(ctx, sendTimeout)
		if added := b.channels(wanted, subscribed); len(added) > 0 {
			_ = b.pubsub.Subscribe(ctx, added...)
		}
		if dropped := b.channels(subscribed, wanted); len(dropped) > 0 {
			_ = b.pubsub.Unsubscribe(ctx, dropped...)
		}
		subscribed = wanted
		_, _ = b.redis.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for topic, names := range unsent {
				pipe.Publish(ctx, b.prefix+string(topic), b.sender+" "+strings.Join(names, " "))
			}
			return nil
		})
		cancel()
	}
}

func (b *Bus) channels(topics, except []Topic) (channels []string) {
	for _, topic := range topics {
		if !slices.Contains(except, topic) {
			channels = append(channels, b.prefix+string(topic))
		}
	}
	return channels
}

func (b *Bus) receive(messages <-chan any) {
	defer close(b.received)
	for message := range messages {
		switch m := message.(type) {
		case *redis.Subscription:
			b.deliver(Topic(strings.TrimPrefix(m.Channel, b.prefix)), nil)
		case *redis.Message:
			if sender, names, _ := strings.Cut(m.Payload, " "); sender != b.sender {
				b.deliver(Topic(strings.TrimPrefix(m.Channel, b.prefix)), strings.Fields(names))
			}
		}
	}
}
