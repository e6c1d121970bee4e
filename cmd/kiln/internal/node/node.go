// Package node assembles a kiln server process from its flags. There are four
// kinds: API, Worker, Up (both, over a private stack that is kept) and Private
// (both, over a private stack that lasts for one command). This package is the
// only one that picks a backend, and the only one that joins api to worker.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/kiln/api"
	"example.com/kiln/api/admit"
	"example.com/kiln/api/e2b"
	"example.com/kiln/api/judge0"
	"example.com/kiln/api/sandboxfusion"
	"example.com/kiln/api/watch"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/maintenance"
	"example.com/kiln/store/registries"
	"example.com/kiln/store/secrets"
	"example.com/kiln/worker/host"
	"example.com/kiln/worker/runner"
)

// node is an API, a worker or both, over a Postgres and a Redis.
type node struct {
	databaseURL, redisURL string
	rules                 jobs.Rules
	// secretKeys is the text of a keyring.
	secretKeys string
	storage    storageFlags
	log        *slog.Logger

	// host is nil in a node that runs no jobs.
	host *host.Host

	// listener is nil in a node that serves no HTTP. The fields after it are then unused.
	listener      *api.Listener
	version       string
	shutdownDelay time.Duration
	webhooks      webhookFlags
	judge0Origins []string
	e2b           e2bFlags
}

// run serves until ctx ends and the worker has drained. It calls onReady once the node takes jobs.
func (n *node) run(ctx context.Context, onReady func(context.Context, *store.Store) error) (err error) {
	keyring, err := secrets.ParseKeyring(n.secretKeys)
	if err != nil {
		return exit.BadInput(fmt.Errorf("KILN_SECRET_KEYS: %w", err))
	}
	stopTraces, err := exportTraces(ctx, n.log)
	if err != nil {
		return err
	}
	defer stopTraces()
	db, err := store.Open(ctx, n.databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := n.storage.record(ctx, db, n.listener != nil); err != nil {
		return err
	}
	access := &registries.Access{Store: db, Secrets: keyring}
	defer access.Close()
	redis, err := queue.Open(ctx, n.redisURL, n.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, redis.Close()) }()
	bus := notify.New(redis)
	defer func() { err = errors.Join(err, bus.Close()) }()
	watcher := watch.New(db, redis, bus)
	defer watcher.Close()
	checkWebhook, err := n.webhooks.urlChecker(ctx, db, n.listener != nil)
	if err != nil {
		return err
	}
	gate := &admit.Gate{
		Store: db, Redis: redis, Bus: bus, Languages: n.rules.Languages, Maximums: n.rules.Maximums,
		Secrets: keyring, Registries: access, Demand: runner.Demand, CheckWebhook: checkWebhook,
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return gate.ServeRedis(ctx) })

	// The API outlasts the worker, so that callers get the results of the jobs that it drains.
	apiCtx, stopAPI := context.WithCancel(context.WithoutCancel(ctx))
	defer stopAPI()
	ready := make(chan struct{})
	group.Go(func() error {
		defer stopAPI()
		return n.work(ctx, host.Fleet{Store: db, Redis: redis, Bus: bus, Secrets: keyring, Registries: access}, ready)
	})
	group.Go(func() error {
		select {
		case <-ready:
		case <-ctx.Done():
			return nil
		}
		if n.listener != nil {
			group.Go(func() error { return n.serveAPI(apiCtx, gate, watcher) })
		}
		return onReady(ctx, db)
	})
	return group.Wait()
}

// work runs the worker until ctx ends, and closes ready once it takes jobs.
// A node without a worker is ready at once.
func (n *node) work(ctx context.Context, fleet host.Fleet, ready chan struct{}) error {
	if n.host == nil {
		close(ready)
		<-ctx.Done()
		return nil
	}
	// The worker gets its own pool, so that heartbeats find a connection however busy the API is.
	pool, err := fleet.Store.NewPool(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	fleet.Store = pool
	return n.host.Run(ctx, fleet, ready)
}

// serveAPI serves HTTP, sends webhooks and runs an API node's maintenance services, until ctx ends.
func (n *node) serveAPI(ctx context.Context, gate *admit.Gate, watcher *watch.Watcher) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { n.webhooks.send(ctx, gate.Store, gate.Bus, n.log) })
	background.Go(func() {
		maintenance.Run(ctx,
			maintenance.Rescuer{Store: gate.Store, Bus: gate.Bus, Log: n.log},
			maintenance.ActivitySampler{Store: gate.Store, Log: n.log},
			maintenance.TallyFolder{Store: gate.Store, Log: n.log},
			maintenance.Alerter{Store: gate.Store, Log: n.log, Policy: n.webhooks.alerts})
	})

	// Each compatibility protocol is a translator. Most have a path of their own.
	e2bRoutes := e2b.New(e2b.Config{Gate: gate, Watcher: watcher, Domain: n.e2b.domainOn(n.listener), DiskMB: jobs.Count(n.e2b.diskMB), Log: n.log})
	defer e2bRoutes.Close()
	background.Go(func() { e2bRoutes.Run(ctx) })
	mounts := map[string]http.Handler{
		"/sandboxfusion/": sandboxfusion.New(sandboxfusion.Config{Gate: gate, Watcher: watcher, Log: n.log}),
		"/judge0/":        judge0.New(judge0.Config{Gate: gate, Watcher: watcher, Origins: n.judge0Origins, Log: n.log}),
	}
	server := api.New(api.Config{Gate: gate, Watcher: watcher, Version: n.version, Log: n.log, Mounts: mounts, Claimant: e2bRoutes, ShutdownDelay: n.shutdownDelay})
	return server.Serve(ctx, n.listener)
}
