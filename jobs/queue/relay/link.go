// Package relay carries HTTP requests from an API node to a worker through Redis, so that a worker needs no inbound port.
//
// It has three layers:
//
//	link     a byte stream over two pub/sub channels, which Redis neither stores nor writes to its log
//	TLS      with a key that only the worker and Postgres have, so that access to Redis gives no access to a sandbox
//	HTTP/2   any number of requests on one link, each with its own flow control, and pings that notice silence
//
// A lost message breaks the link and all its requests. Nothing durable depends on a link.
package relay

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs/queue"
)

const (
	// windowBytes bounds what one end has sent and the other has not read. It keeps a link well below
	// the 8 MiB at which Redis, by default, starts to count a subscriber as too slow.
	windowBytes = 2 << 20
	// messageBytes is the size at which a message takes no more data.
	messageBytes = 256 << 10
	// A message starts with two counts: the bytes that its sender had sent before, and those that it has read.
	// Its data follows. An empty message closes the link.
	headerBytes = 16

	redisTimeout = 10 * time.Second
)

// channel names a pub/sub channel. The database's number keeps apart two kilns that share one Redis.
func channel(conn *queue.Conn, name string) string {
	return fmt.Sprintf("kiln:%d:relay:%s", conn.Redis.Options().DB, name)
}

// subscribe returns once Redis has confirmed the subscription.
func subscribe(ctx context.Context, conn *queue.Conn, name string) (*redis.PubSub, error) {
	incoming := conn.Redis.Subscribe(ctx, channel(conn, name))
	if _, err := incoming.ReceiveTimeout(ctx, redisTimeout); err != nil {
		return nil, errors.Join(err, incoming.Close())
	}
	return incoming, nil
}

var errNoSubscriber = errors.New("the other end is not connected to Redis")

func publish(ctx context.Context, conn *queue.Conn, name string, message []byte) error {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	receivers, err := conn.Redis.Publish(ctx, channel(conn, name), message).Result()
	if err == nil && receivers == 0 {
		return errNoSubscriber
	}
	return err
}

// link is one end of a byte stream. Closing it drops what has not been sent yet.
type link struct {
	// Conn is the user's end of a pipe, which supplies the deadlines. pipe is the other end.
	net.Conn
	pipe net.Conn

	redis    *queue.Conn
	incoming *redis.PubSub
	peer     string
	stop     context.CancelFunc
	running  sync.WaitGroup

	// written has what the user wrote and send has yet to take.
	written chan []byte
	// read counts the bytes that the user has read, and peerRead those that the peer's user has.
	read, peerRead atomic.Uint64
	// counted wakes send when either count has grown, and arrived wakes deliver when unread has.
	counted, arrived chan struct{}

	mu     sync.Mutex
	unread net.Buffers
}

// newLink takes over incoming, and publishes on the channel named peer.
func newLink(conn *queue.Conn, incoming *redis.PubSub, peer string) *link {
	ctx, stop := context.WithCancel(context.Background())
	l := &link{
		redis: conn, incoming: incoming, peer: peer, stop: stop,
		written: make(chan []byte, 16), counted: make(chan struct{}, 1), arrived: make(chan struct{}, 1),
	}
	l.Conn, l.pipe = net.Pipe()
	for _, loop := range []func(context.Context){l.collect, l.send, l.receive, l.deliver} {
		l.running.Go(func() {
			defer stop()
			loop(ctx)
		})
	}
	l.running.Go(func() {
		<-ctx.Done()
		_, _ = l.pipe.Close(), incoming.Close()
		farewell, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = publish(farewell, conn, peer, nil) // Without it, the peer finds out at its next ping.
	})
	return l
}

func (l *link) Close() error {
	l.stop()
	l.running.Wait()
	return nil
}

// collect takes the user's writes, so that those made during one round trip to Redis share the next message.
func (l *link) collect(ctx context.Context) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := l.pipe.Read(buffer)
		if err != nil {
			return
		}
		select {
		case l.written <- append([]byte(nil), buffer[:n]...):
		case <-ctx.Done():
			return
		}
	}
}

// send publishes data while the window is open, and reports what the user has read.
func (l *link) send(ctx context.Context) {
	var sent, reported uint64
	message := make([]byte, headerBytes)
	for {
		written := l.written
		if sent-l.peerRead.Load() >= windowBytes {
			written = nil
		}
		message = message[:headerBytes]
		select {
		case data := <-written:
			message = append(message, data...)
		case <-l.counted:
		case <-ctx.Done():
			return
		}
		for len(written) > 0 && len(message) < messageBytes {
			message = append(message, <-written...)
		}
		read := l.read.Load()
		if len(message) == headerBytes && read-reported < windowBytes/4 {
			continue
		}
		binary.BigEndian.PutUint64(message, sent)
		binary.BigEndian.PutUint64(message[8:], read)
		if err := publish(ctx, l.redis, l.peer, message); err != nil {
			return
		}
		sent, reported = sent+uint64(len(message)-headerBytes), read
	}
}

// receive queues the peer's data. It returns when the peer closes, a message is missing or the subscription breaks.
func (l *link) receive(ctx context.Context) {
	var received uint64
	for {
		message, err := l.incoming.ReceiveMessage(ctx)
		if err != nil || len(message.Payload) < headerBytes {
			return
		}
		payload := []byte(message.Payload)
		offset, peerRead, data := binary.BigEndian.Uint64(payload), binary.BigEndian.Uint64(payload[8:]), payload[headerBytes:]
		if offset < received {
			continue // The Redis client has repeated a command whose reply it lost.
		}
		if offset > received || received-l.read.Load() > 2*windowBytes {
			return
		}
		received += uint64(len(data))
		l.peerRead.Store(max(peerRead, l.peerRead.Load()))
		sleep.Wake(l.counted)
		if len(data) > 0 {
			l.mu.Lock()
			l.unread = append(l.unread, data)
			l.mu.Unlock()
			sleep.Wake(l.arrived)
		}
	}
}

// deliver hands the peer's data to the user.
func (l *link) deliver(ctx context.Context) {
	for {
		select {
		case <-l.arrived:
		case <-ctx.Done():
			return
		}
		l.mu.Lock()
		unread := l.unread
		l.unread = nil
		l.mu.Unlock()
		n, err := unread.WriteTo(l.pipe)
		if err != nil {
			return
		}
		l.read.Add(uint64(n))
		sleep.Wake(l.counted)
	}
}
