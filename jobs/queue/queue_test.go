package queue

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"example.com/kiln/deploy/local"
	"example.com/kiln/store/storetest/porttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience outlasts the 30 seconds for which a sentinel that has been starved does nothing.
const patience = 3 * time.Minute

// must fails the test, by a panic that shows where, if a call did.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// startRedis runs a server with the given configuration, and returns a way to kill it.
func startRedis(t *testing.T, config string, args ...string) (kill func()) {
	program, err := local.FindRedis()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	check(os.WriteFile(filepath.Join(dir, "conf"), []byte("bind 127.0.0.1\n"+config), 0o600))
	cmd := exec.Command(program, append([]string{filepath.Join(dir, "conf")}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"LC_ALL=C"}
	check(cmd.Start())
	kill = sync.OnceFunc(func() {
		check(cmd.Process.Kill())
		_ = cmd.Wait()
	})
	t.Cleanup(kill)
	return kill
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func open(t *testing.T, url string) (q *Queue) {
	eventually(t, func() (err error) {
		q, err = Open(t.Context(), url, nil)
		return err
	})
	t.Cleanup(func() { check(q.Close()) })
	return q
}

func plainRedis(t *testing.T) string {
	port := porttest.Reserve(t)
	startRedis(t, fmt.Sprint("port ", port))
	return fmt.Sprint("redis://127.0.0.1:", port)
}

// exchange passes a ticket and a hint from one node to another.
func exchange(t *testing.T, from, to *Queue) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	heard := make(chan struct{}, 1)
	defer to.Listen(Finished, func(words []string) {
		if len(words) > 0 && words[0] == "word" {
			nudge(heard)
		}
	})()
	eventually(t, func() error {
		if from.Announce(Finished, "word"); len(heard) == 0 {
			return os.ErrDeadlineExceeded
		}
		return nil
	})

	sent, got := Ticket{JobID: "id", CPUs: 0.5, MemoryBytes: 1, Alone: true}, Ticket{}
	eventually(t, func() error { return from.Send(ctx, "route", []Ticket{sent}, 1) })
	check(to.Consume(ctx, "route", func(ticket Ticket) {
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
	check(os.WriteFile(dir+"/cert", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600))
	check(os.WriteFile(dir+"/key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))}), 0o600))
	port := porttest.Reserve(t)
	startRedis(t, fmt.Sprintf(`port 0
tls-port %d
tls-cert-file %[2]s/cert
tls-key-file %[2]s/key
tls-auth-clients no
user default off
user kiln on >secret ~asynq:* ~kiln:* &asynq:* &kiln:* +@all -@dangerous`, port, dir))

	url := fmt.Sprintf("rediss://kiln:secret@127.0.0.1:%d/2?ca_file=%s/cert", port, dir)
	q := open(t, url)
	exchange(t, q, open(t, url))
	must(q.Lead(t.Context(), "node", time.Second))
	check(q.Discard(t.Context(), "route"))
	withoutAuthority, _, _ := strings.Cut(url, "?")
	for _, bad := range []string{withoutAuthority, strings.Replace(url, "secret", "secret2", 1), "redis://kiln:secret@\x00"} {
		if _, err := Open(t.Context(), bad, nil); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", bad, err)
		}
	}
	if _, err := Open(t.Context(), strings.Replace(withoutAuthority, "rediss", "redis", 1), nil); err == nil || !strings.Contains(err.Error(), "rediss://") {
		t.Errorf("without TLS: %v", err)
	}
}

func TestSentinelFailover(t *testing.T) {
	master, replica, sentinel := porttest.Reserve(t), porttest.Reserve(t), porttest.Reserve(t)
	killMaster := startRedis(t, fmt.Sprintf("port %d\nrequirepass secret\nrepl-diskless-sync-delay 0", master))
	startRedis(t, fmt.Sprintf("port %d\nrequirepass secret\nmasterauth secret\nreplicaof 127.0.0.1 %d", replica, master))
	follower := open(t, fmt.Sprintf("redis://:secret@127.0.0.1:%d", replica))
	eventually(t, func() error {
		if info := follower.redis.Info(t.Context(), "replication").Val(); !strings.Contains(info, "master_link_status:up") {
			return fmt.Errorf("the replica says %s", info)
		}
		return nil
	})
	startRedis(t, fmt.Sprintf(`port %d
sentinel monitor kiln 127.0.0.1 %d 1
sentinel auth-pass kiln secret
sentinel down-after-milliseconds kiln 1000
sentinel failover-timeout kiln 3000`, sentinel, master), "--sentinel")
	watcher := open(t, fmt.Sprint("redis://127.0.0.1:", sentinel))
	eventually(t, func() error {
		if known := fmt.Sprint(watcher.redis.Do(t.Context(), "sentinel", "replicas", "kiln").Val()); !strings.Contains(known, fmt.Sprint(replica)) {
			return fmt.Errorf("the sentinel knows %s", known)
		}
		return nil
	})

	url := fmt.Sprintf("redis://127.0.0.1:%d?master_name=kiln&password=secret", sentinel)
	from, to := open(t, url), open(t, url)
	exchange(t, from, to)
	killMaster()
	exchange(t, from, to)
}

// This fails if a new asynq fetches in a way that the hook does not know.
func TestAnIdleConsumerWaitsForItsBell(t *testing.T) {
	q, bell, got := open(t, plainRedis(t)), make(chan struct{}), make(chan struct{})
	config := asynq.Config{Concurrency: 1, Queues: map[string]int{queueOf("route"): 1}, TaskCheckInterval: time.Millisecond}
	served := make(chan error)
	go func() {
		served <- q.serve(t.Context(), config, dequeueHook{bell: bell, patience: time.Hour}, func(context.Context, *asynq.Task) error {
			close(got)
			return nil
		})
	}()
	t.Cleanup(func() { check(<-served) })
	ring := func() {
		select {
		case bell <- struct{}{}:
		case <-time.After(patience):
			t.Fatal("the hook is not waiting")
		}
	}
	ring()
	ring()
	check(q.Send(t.Context(), "route", []Ticket{{}}, 1))
	ring()
	select {
	case <-got:
	case <-time.After(patience):
		t.Fatal("the bell woke nobody")
	}
}

func TestRingsCannotKeepOneDequeueInUse(t *testing.T) {
	bell := make(chan struct{})
	close(bell)
	began := time.Now()
	fetch := dequeueHook{bell: bell, patience: time.Millisecond}.ProcessHook(func(context.Context, redis.Cmder) error {
		if time.Since(began) > patience {
			t.Fatal("the command is still being sent, with the lease that it began with")
		}
		return redis.Nil
	})
	if err := fetch(t.Context(), redis.NewCmd(t.Context(), "evalsha", "hash", 4, "q:pending", "q:paused")); !errors.Is(err, redis.Nil) {
		t.Errorf("an empty queue gave %v", err)
	}
}

func TestOneNodeLeadsUntilItResigns(t *testing.T) {
	q, ctx := open(t, plainRedis(t)), t.Context()
	lead := func(node string) bool { return must(q.Lead(ctx, node, time.Hour)) }
	first := lead("a")
	check(q.Resign(ctx, "b"))
	if !first || lead("b") || !lead("a") {
		t.Error("a does not lead alone")
	}
	if check(q.Resign(ctx, "a")); !lead("b") {
		t.Error("b cannot follow a")
	}
}
