package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync"

	"github.com/redis/go-redis/v9"

	"example.com/kiln/jobs/queue"
)

// To open a link, an API node subscribes to ID:api and publishes the ID on its worker's channel.
// The worker subscribes to ID:worker, and answers with a message that has no data.

func dialLink(ctx context.Context, conn *queue.Conn, worker string) (net.Conn, error) {
	id := rand.Text()
	incoming, err := subscribe(ctx, conn, id+":api")
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = incoming.Close() })()
	err = publish(ctx, conn, worker, []byte(id))
	if err == nil {
		_, err = incoming.ReceiveTimeout(ctx, redisTimeout)
	}
	if err != nil {
		return nil, errors.Join(err, incoming.Close())
	}
	return newLink(conn, incoming, id+":worker"), nil
}

// listener accepts the links to one worker. It subscribes again by itself after Redis was away.
type listener struct {
	ctx      context.Context
	redis    *queue.Conn
	worker   string
	requests <-chan *redis.Message
	close    func() error
}

func listen(conn *queue.Conn, worker string) *listener {
	ctx, cancel := context.WithCancel(context.Background())
	subscription := conn.Redis.Subscribe(ctx, channel(conn, worker))
	return &listener{ctx: ctx, redis: conn, worker: worker, requests: subscription.Channel(), close: sync.OnceValue(func() error {
		cancel()
		return subscription.Close()
	})}
}

// Accept passes over a link that cannot be opened, since its API node tries again.
func (l *listener) Accept() (net.Conn, error) {
	for request := range l.requests {
		id := request.Payload
		incoming, err := subscribe(l.ctx, l.redis, id+":worker")
		if err != nil {
			continue
		}
		if err := publish(l.ctx, l.redis, id+":api", make([]byte, headerBytes)); err != nil {
			_ = incoming.Close()
			continue
		}
		return newLink(l.redis, incoming, id+":api"), nil
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error { return l.close() }

func (l *listener) Addr() net.Addr { return &net.UnixAddr{Net: "relay", Name: l.worker} }
