package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/queuetest"
	"example.com/kiln/store/storetest/porttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a worker that echoes requests, behind a Redis with the ACL that the docs give.
type rig struct {
	ctx             context.Context
	admin, redis    *queue.Conn
	key             Key
	client          *Client
	served, flooded atomic.Int64
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	port := porttest.Reserve(t)
	queuetest.StartRedis(t, fmt.Sprintf("port %d\nuser kiln on >secret ~asynq:* ~kiln:* &asynq:* &kiln:* +@all -@dangerous", port))
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	r := &rig{ctx: ctx, key: NewKey()}
	r.admin, r.redis = queuetest.Open(t, fmt.Sprint("redis://127.0.0.1:", port)), queuetest.Open(t, fmt.Sprint("redis://kiln:secret@127.0.0.1:", port))
	r.client = NewClient(r.redis)
	var serving sync.WaitGroup
	serving.Go(func() { queuetest.Check(Serve(ctx, r.redis, "w", r.key, http.HandlerFunc(r.serve))) })
	t.Cleanup(func() {
		r.client.Close()
		cancel()
		serving.Wait()
	})
	queuetest.Eventually(t, func() error { return r.echo([]byte("hello")) })
	return r
}

func (r *rig) serve(w http.ResponseWriter, request *http.Request) {
	r.served.Add(1)
	for request.URL.Path == "/flood" {
		n, err := w.Write(make([]byte, 16<<10))
		r.flooded.Add(int64(n))
		if err != nil {
			return
		}
	}
	body, _ := io.ReadAll(request.Body)
	_, _ = w.Write(body)
}

func (r *rig) request(path string, body []byte) *http.Request {
	return queuetest.Must(http.NewRequestWithContext(r.ctx, http.MethodPost, "https://worker"+path, bytes.NewReader(body)))
}

func (r *rig) echo(data []byte) error {
	response, err := r.client.Do("w", r.key, r.request("/", data))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err == nil && !bytes.Equal(got, data) {
		return errors.New("the echo differs")
	}
	return err
}

func (r *rig) flood(t *testing.T) io.Reader {
	response, err := r.client.Do("w", r.key, r.request("/flood", nil))
	queuetest.Check(err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func (r *rig) links() []string {
	return queuetest.Must(r.admin.Redis.PubSubChannels(r.ctx, "kiln:0:relay:*:api").Result())
}

func TestStalledRequestsHoldUpNoOthersAndShareOneLink(t *testing.T) {
	r := newRig(t)
	// Together they have more in flight than Redis lets a subscriber fall behind by.
	const stalled = 200
	for range stalled {
		r.flood(t)
	}
	data := make([]byte, 5*windowBytes+1)
	queuetest.Must(rand.Read(data))
	if err := r.echo(data); err != nil {
		t.Fatal(err)
	}
	if flooded := r.flooded.Load(); flooded > stalled*(requestWindowBytes+32<<10) {
		t.Errorf("the worker could write %d bytes that nobody reads", flooded)
	}
	if links := r.links(); len(links) != 1 {
		t.Errorf("the links are %v", links)
	}
}

func TestALinkBreaksOnLossAndIsMadeAgain(t *testing.T) {
	r := newRig(t)
	for name, harm := range map[string]func() error{
		"a gap": func() error {
			return r.admin.Redis.Publish(r.ctx, r.links()[0], strings.Repeat("\x01", headerBytes+1)).Err()
		},
		"lost subscriptions": func() error { return r.admin.Redis.ClientKillByFilter(r.ctx, "type", "pubsub").Err() },
	} {
		flood := r.flood(t)
		queuetest.Check(harm())
		if _, err := io.Copy(io.Discard, flood); err == nil || r.ctx.Err() != nil {
			t.Fatalf("after %s, a request ends with %v", name, err)
		}
		queuetest.Eventually(t, func() error { return r.echo([]byte("again")) })
	}
}

func TestRedisAloneCanNeitherCallNorRead(t *testing.T) {
	r := newRig(t)
	stranger, before := NewClient(r.redis), r.served.Load()
	defer stranger.Close()
	for _, worker := range []string{"w", "nobody"} {
		if _, err := stranger.Do(worker, NewKey(), r.request("/", nil)); !errors.Is(err, ErrNotSent) { //nolint:bodyclose // There is none.
			t.Errorf("a call to %s with another key gives %v", worker, err)
		}
	}
	// This caller does not care whom it talks to, so only the worker's own check stops it.
	config := queuetest.Must(NewKey().tlsConfig())
	config.VerifyConnection = nil
	conn := tls.Client(queuetest.Must(dialLink(r.ctx, r.redis, "w")), config)
	defer conn.Close()
	queuetest.Check(conn.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := conn.Read(make([]byte, 1)); err == nil || r.served.Load() != before {
		t.Errorf("the worker talks to a stranger: %v", err)
	}

	overheard := r.admin.Redis.PSubscribe(r.ctx, "*")
	defer overheard.Close()
	queuetest.Must(overheard.Receive(r.ctx))
	queuetest.Check(r.echo([]byte("hunter2")))
	queuetest.Check(r.admin.Redis.Publish(r.ctx, "end", "").Err())
	for count := 0; ; count++ {
		message := queuetest.Must(overheard.ReceiveMessage(r.ctx))
		if strings.Contains(message.Payload, "hunter2") || message.Channel == "end" && count < 2 {
			t.Errorf("message %d is %q", count, message)
		}
		if message.Channel == "end" {
			return
		}
	}
}
