package queue_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"go.uber.org/goleak"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/leader"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/queuetest"
	"example.com/kiln/jobs/queue/tickets"
	"example.com/kiln/store/storetest/porttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// exchange passes a ticket and a notification from one node to another.
func exchange(t *testing.T, from, to *queue.Conn) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), queuetest.Timeout)
	defer cancel()
	sender, receiver := notify.New(from), notify.New(to)
	defer sender.Close()
	defer receiver.Close()
	heard := make(chan struct{}, 1)
	defer receiver.Listen(notify.Finished, func(words []string) {
		if len(words) > 0 && words[0] == "word" {
			sleep.Wake(heard)
		}
	})()
	queuetest.Eventually(t, func() error {
		sender.Publish(notify.Finished, "word")
		if len(heard) == 0 {
			return os.ErrDeadlineExceeded
		}
		return nil
	})

	sent, got := tickets.Ticket{JobID: "id", CPUs: 0.5, MemoryBytes: 1, Alone: true}, tickets.Ticket{}
	queuetest.Eventually(t, func() error {
		return tickets.Queue{Redis: from}.Send(ctx, "route", []tickets.Ticket{sent}, 1, 1)
	})
	queuetest.Check(tickets.Queue{Redis: to}.Consume(ctx, "route", func(ticket tickets.Ticket) {
		got = ticket
		cancel()
	}))
	if got != sent {
		t.Errorf("sent %+v, got %+v", sent, got)
	}
}

func TestTLSAndAnACLUser(t *testing.T) {
	// httptest has a certificate for 127.0.0.1.
	web := httptest.NewTLSServer(nil)
	web.Close()
	dir, certificate := t.TempDir(), web.TLS.Certificates[0]
	queuetest.Check(os.WriteFile(dir+"/cert", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600))
	queuetest.Check(os.WriteFile(dir+"/key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: queuetest.Must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))}), 0o600))
	port := porttest.Reserve(t)
	queuetest.StartRedis(t, fmt.Sprintf(`port 0
tls-port %d
tls-cert-file %[2]s/cert
tls-key-file %[2]s/key
tls-auth-clients no
user default off
user kiln on >secret ~asynq:* ~kiln:* &asynq:* &kiln:* +@all -@dangerous`, port, dir))

	url := fmt.Sprintf("rediss://kiln:secret@127.0.0.1:%d/2?ca_file=%s/cert", port, dir)
	q := queuetest.Open(t, url)
	exchange(t, q, queuetest.Open(t, url))
	queuetest.Must(leader.Elect(t.Context(), q, "node", time.Second))
	queuetest.Must(tickets.Queue{Redis: q}.Pending(t.Context(), "route"))
	queuetest.Check(tickets.Queue{Redis: q}.Discard(t.Context(), "route"))
	withoutAuthority, _, _ := strings.Cut(url, "?")
	for _, bad := range []string{withoutAuthority, strings.Replace(url, "secret", "secret2", 1), "redis://kiln:secret@\x00"} {
		if _, err := queue.Open(t.Context(), bad, nil); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", bad, err)
		}
	}
	if _, err := queue.Open(t.Context(), strings.Replace(withoutAuthority, "rediss", "redis", 1), nil); err == nil || !strings.Contains(err.Error(), "rediss://") {
		t.Errorf("without TLS: %v", err)
	}
}

func TestSentinelFailover(t *testing.T) {
	master, replica, sentinel := porttest.Reserve(t), porttest.Reserve(t), porttest.Reserve(t)
	killMaster := queuetest.StartRedis(t, fmt.Sprintf("port %d\nrequirepass secret\nrepl-diskless-sync-delay 0", master))
	queuetest.StartRedis(t, fmt.Sprintf("port %d\nrequirepass secret\nmasterauth secret\nreplicaof 127.0.0.1 %d", replica, master))
	follower := queuetest.Open(t, fmt.Sprintf("redis://:secret@127.0.0.1:%d", replica))
	queuetest.Eventually(t, func() error {
		if info := follower.Redis.Info(t.Context(), "replication").Val(); !strings.Contains(info, "master_link_status:up") {
			return fmt.Errorf("the replica says %s", info)
		}
		return nil
	})
	queuetest.StartRedis(t, fmt.Sprintf(`port %d
sentinel monitor kiln 127.0.0.1 %d 1
sentinel auth-pass kiln secret
sentinel down-after-milliseconds kiln 1000
sentinel failover-timeout kiln 3000`, sentinel, master), "--sentinel")
	watcher := queuetest.Open(t, fmt.Sprint("redis://127.0.0.1:", sentinel))
	queuetest.Eventually(t, func() error {
		if known := fmt.Sprint(watcher.Redis.Do(t.Context(), "sentinel", "replicas", "kiln").Val()); !strings.Contains(known, fmt.Sprint(replica)) {
			return fmt.Errorf("the sentinel knows %s", known)
		}
		return nil
	})

	url := fmt.Sprintf("redis://127.0.0.1:%d?master_name=kiln&password=secret", sentinel)
	from, to := queuetest.Open(t, url), queuetest.Open(t, url)
	exchange(t, from, to)
	killMaster()
	exchange(t, from, to)
}

// This fails if a new asynq fetches in a way that the hook does not know.
func TestATaskWakesOneIdleConsumer(t *testing.T) {
	const servers = 5
	q, got := queuetest.Open(t, queuetest.PlainRedis(t)), make(chan struct{})
	config := asynq.Config{Concurrency: 1, Queues: map[string]int{"route": 1}}
	served := make(chan error)
	for range servers {
		go func() {
			served <- q.Serve(t.Context(), config, queue.Polling{WakeKey: "kiln:wake", Interval: time.Hour}, func(context.Context, *asynq.Task) error {
				close(got)
				<-t.Context().Done()
				return nil
			})
		}()
		t.Cleanup(func() { queuetest.Check(<-served) })
	}
	queuetest.Eventually(t, func() error {
		if info := q.Redis.Info(t.Context(), "clients").Val(); !strings.Contains(info, fmt.Sprintf("blocked_clients:%d\r", servers)) {
			return fmt.Errorf("not all are waiting: %s", info)
		}
		return nil
	})
	queuetest.Must(q.Client.Enqueue(asynq.NewTask("task", nil), asynq.Queue("route")))
	queuetest.Check(q.Wake(t.Context(), "kiln:wake", 1, servers))
	select {
	case <-got:
	case <-time.After(queuetest.Timeout):
		t.Fatal("no server was woken")
	}

	// With an interval of an hour, only a server that was woken takes a task.
	for range servers {
		queuetest.Must(q.Client.Enqueue(asynq.NewTask("task", nil), asynq.Queue("route")))
	}
	if waiting := q.Redis.Info(t.Context(), "clients").Val(); !strings.Contains(waiting, fmt.Sprintf("blocked_clients:%d\r", servers-1)) {
		t.Errorf("the other servers do not all sleep on: %s", waiting)
	}
}

func TestOneNodeLeadsUntilItResigns(t *testing.T) {
	q, ctx := queuetest.Open(t, queuetest.PlainRedis(t)), t.Context()
	lead := func(node string) bool { return queuetest.Must(leader.Elect(ctx, q, node, time.Hour)) }
	first := lead("a")
	queuetest.Check(leader.Resign(ctx, q, "b"))
	if !first || lead("b") || !lead("a") {
		t.Error("a does not lead alone")
	}
	queuetest.Check(leader.Resign(ctx, q, "a"))
	if !lead("b") {
		t.Error("b cannot follow a")
	}
}
