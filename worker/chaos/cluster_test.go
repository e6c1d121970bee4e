package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/store"
	"example.com/kiln/store/local"
	"example.com/kiln/store/storetest"
	"example.com/kiln/store/storetest/porttest"
)

// cluster is an API and two workers, each a real process with links of its own to a real Postgres and Redis.
type cluster struct {
	t          testing.TB
	stack      *local.Stack
	api        *node
	workers    []*node
	url, token string
	// sandboxDir is where the workers keep their sandboxes, and diskDir their disks and paused sandboxes.
	// traces are those of the workers that were killed or stopped.
	sandboxDir, diskDir, snapshotDir string
	traces                           []kilntest.Traces
}

type node struct {
	*kilntest.Process
	command kilntest.Command
	links   []*link
}

func (n *node) start(t testing.TB) {
	n.Process = n.command.Start(t)
	n.AwaitLog("ready")
}

func newCluster(t testing.TB, workerFlags ...string) *cluster {
	storetest.Require(t)
	kilntest.NeedSandboxes(t)
	ctx, dir := t.Context(), kilntest.TempDir(t)
	c := &cluster{t: t, stack: must(local.Start(ctx, filepath.Join(dir, "data"))), sandboxDir: filepath.Join(dir, "sandboxes")}
	c.diskDir, c.snapshotDir = filepath.Join(dir, "disks"), filepath.Join(dir, "snapshots")
	t.Cleanup(func() { check(c.stack.Close()) })
	check(store.Migrate(ctx, c.stack.Postgres.OwnerURL(), store.MigrateOptions{Role: local.Role}))
	db := must(store.Open(ctx, c.stack.Postgres.URL()))
	defer db.Close()
	_, token, err := db.CreateKey(ctx, must(db.Tenant(ctx, store.DefaultTenant)).ID, "chaos", []store.Scope{store.ScopeAdmin})
	check(err)
	if *withBucket {
		check(db.SetBucket(ctx, "file://"+t.TempDir()))
	}

	newNode := func(args ...string) *node {
		sockets := must(os.MkdirTemp(dir, "links"))
		n := &node{
			links: []*link{newLink(t, sockets+"/.s.PGSQL.5432", c.stack.Postgres.Socket()), newLink(t, sockets+"/redis", c.stack.Redis.Socket())},
			command: kilntest.Command{Args: args, Env: []string{
				"KILN_DATABASE_URL=postgres://kiln@:5432/kiln?host=" + sockets, "KILN_REDIS_URL=unix://" + sockets + "/redis",
			}},
		}
		n.start(t)
		return n
	}
	address := fmt.Sprint("127.0.0.1:", porttest.Reserve(t))
	c.api, c.url, c.token = newNode("serve", "--listen", address), "http://"+address, token
	for range 2 {
		args := []string{"worker", "--slots", "2", "--drain", "200ms", "--gvisor-dir", c.sandboxDir, "--disk-dir", c.diskDir, "--snapshot-dir", c.snapshotDir}
		c.workers = append(c.workers, newNode(append(args, workerFlags...)...))
	}
	return c
}

func (c *cluster) client() *client.Client {
	api := must(client.New(client.Config{URL: c.url, Token: c.token, RetryFor: kilntest.Timeout}))
	c.t.Cleanup(api.Close)
	return api
}

// pastLease is long enough for a lease to run out and be taken back.
const pastLease = store.DefaultLease + 3*time.Second

// fault breaks something, and mends it before it returns.
type fault struct {
	name string
	// background says that the fault hits Postgres or Redis, and so can overlap a fault of a node.
	background bool
	inject     func(*cluster, *rand.Rand)
}

var faults = []fault{
	{name: "worker killed", inject: func(c *cluster, random *rand.Rand) {
		w := c.busyWorker(random)
		w.Kill()
		c.restart(w)
	}},
	{name: "worker drained", inject: func(c *cluster, random *rand.Rand) {
		w := c.busyWorker(random)
		if output := w.Stop(); output.Code != 0 {
			c.t.Errorf("a drained worker ended with %d", output.Code)
		}
		c.restart(w)
	}},
	{name: "worker frozen", inject: func(c *cluster, random *rand.Rand) { freeze(c.busyWorker(random)) }},
	{name: "API killed", inject: func(c *cluster, _ *rand.Rand) {
		c.api.Kill()
		c.restart(c.api)
	}},
	{name: "API frozen", inject: func(c *cluster, _ *rand.Rand) { freeze(c.api) }},
	{name: "link cut", inject: func(c *cluster, random *rand.Rand) {
		l := c.anyLink(random)
		l.setDown(true)
		sleepUpTo(random, pastLease)
		l.setDown(false)
	}},
	{name: "link silent", inject: func(c *cluster, random *rand.Rand) {
		l := c.anyLink(random)
		l.silent.Store(true)
		sleepUpTo(random, pastLease)
		l.silent.Store(false)
	}},
	{name: "link slowed", inject: func(c *cluster, random *rand.Rand) {
		l := c.anyLink(random)
		l.delay.Store(random.Int64N(int64(400 * time.Millisecond)))
		sleepUpTo(random, store.DefaultLease/2)
		l.delay.Store(0)
	}},
	{name: "Redis flushed", background: true, inject: func(c *cluster, _ *rand.Rand) {
		client := must(queue.Dial(c.stack.Redis.URL()))
		defer client.Close()
		check(client.FlushAll(c.t.Context()).Err())
	}},
	{name: "Redis restarted", background: true, inject: func(c *cluster, random *rand.Rand) {
		c.stack.Redis.Crash()
		sleepUpTo(random, store.DefaultLease/2)
		check(c.stack.Redis.Start(c.t.Context()))
	}},
	{name: "Postgres restarted", background: true, inject: func(c *cluster, random *rand.Rand) {
		c.stack.Postgres.Crash()
		sleepUpTo(random, pastLease)
		check(c.stack.Postgres.Start(c.t.Context()))
	}},
}

// busyWorker returns a worker that has a sandbox, and notes that sandbox's traces.
func (c *cluster) busyWorker(random *rand.Rand) *node {
	w := c.workers[random.IntN(len(c.workers))]
	c.traces = append(c.traces, w.SandboxTraces(1))
	return w
}

func (c *cluster) anyLink(random *rand.Rand) *link {
	nodes := append([]*node{c.api}, c.workers...)
	return nodes[random.IntN(len(nodes))].links[random.IntN(2)]
}

// restart starts a node as often as it takes, as a supervisor would: it ends at once while a server is down.
func (c *cluster) restart(n *node) {
	kilntest.Eventually(c.t, "a node is ready again", func() bool {
		if n.Exited() {
			time.Sleep(200 * time.Millisecond)
			n.Process = n.command.Start(c.t)
		}
		return readyLine.MatchString(n.Stderr())
	})
}

var readyLine = regexp.MustCompile(`\bready\b`)

func freeze(n *node) {
	n.Signal(syscall.SIGSTOP)
	time.Sleep(pastLease)
	n.Signal(syscall.SIGCONT)
}

func sleepUpTo(random *rand.Rand, longest time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(longest))))
}
