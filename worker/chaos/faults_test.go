package chaos

import (
	"math/rand/v2"
	"regexp"
	"syscall"
	"time"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/store"
)

// pastLease is long enough for a lease to run out and be taken back.
const pastLease = store.DefaultLease + 3*time.Second

// fault breaks something, and mends it before it returns.
type fault struct {
	name string
	// background says that the fault hits a server that kiln uses, and so can overlap a fault of a node.
	background bool
	inject     func(*cluster, *rand.Rand)
}

// faults returns the kinds that this run's fleet can have.
func faults() []fault {
	if *withBucket {
		return append(commonFaults, bucketRestarted)
	}
	return commonFaults
}

var bucketRestarted = fault{name: "bucket restarted", background: true, inject: func(c *cluster, random *rand.Rand) {
	c.bucket.Kill()
	sleepUpTo(random, pastLease)
	c.bucket.Restart()
}}

var commonFaults = []fault{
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
	{name: "registry down", background: true, inject: func(c *cluster, random *rand.Rand) {
		restore := c.registry.Fail()
		sleepUpTo(random, pastLease)
		restore()
	}},
}

// busyWorker returns a worker that has a sandbox, and notes that sandbox's traces.
func (c *cluster) busyWorker(random *rand.Rand) *node {
	w := c.workers[random.IntN(len(c.workers))]
	c.traces = append(c.traces, w.SandboxTraces(1))
	return w
}

func (c *cluster) anyLink(random *rand.Rand) *link {
	nodes := c.nodes()
	return nodes[random.IntN(len(nodes))].links[random.IntN(2)]
}

// restart starts a node as often as it takes, as a supervisor would: it ends at once while a server is down.
func (c *cluster) restart(n *node) {
	kilntest.Eventually(c.t, "a node is ready again", func() bool {
		if n.Exited() {
			time.Sleep(200 * time.Millisecond)
			n.earlierLogs += n.Stderr()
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
