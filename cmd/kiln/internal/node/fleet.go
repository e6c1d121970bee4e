package node

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/admin"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/store"
)

// fleetFlags join a node to a Postgres and a Redis that the operator runs.
type fleetFlags struct {
	database   admin.Database
	redisURL   string
	secretKeys string
	storage    storageFlags
	policy     policyFlags
	logging    cliflag.Logging
}

func (f *fleetFlags) addFlags(flags *pflag.FlagSet) {
	f.database.AddFlags(flags)
	flags.StringVar(&f.redisURL, "redis-url", "", "the `URL` of Redis; prefer KILN_REDIS_URL, which other users cannot see")
	addSecretKeysFlag(flags, &f.secretKeys)
	f.storage.addBucketFlag(flags, "the one that Postgres names, if any")
	f.policy.addFlags(flags)
	f.logging.AddFlags(flags, "info")
}

func (f *fleetFlags) newNode(terminal *term.Terminal) (*node, error) {
	if err := f.database.Check(); err != nil {
		return nil, err
	}
	if f.redisURL == "" {
		return nil, exit.BadInput(errors.New("KILN_REDIS_URL is not set; give the address of Redis, or load the env file of `kiln up`"))
	}
	if err := f.storage.check(); err != nil {
		return nil, err
	}
	rules, err := f.policy.rules()
	if err != nil {
		return nil, err
	}
	return &node{databaseURL: f.database.URL, redisURL: f.redisURL, secretKeys: f.secretKeys, storage: f.storage, rules: rules, log: f.logging.Logger(terminal)}, nil
}

// API is a node that serves HTTP and runs no jobs.
type API struct {
	Version  string
	fleet    fleetFlags
	listen   listenFlags
	webhooks webhookFlags

	shutdownDelay time.Duration
}

// AddFlags adds the node's flags.
func (a *API) AddFlags(flags *pflag.FlagSet) {
	a.listen.addFlags(flags)
	flags.DurationVar(&a.shutdownDelay, "shutdown-delay", 0, "when stopped, go on serving this long while /readyz fails, for a load balancer to notice")
	a.webhooks.addFlags(flags)
	a.fleet.addFlags(flags)
	a.fleet.storage.addRegistryFlag(flags)
}

// Run serves until ctx ends.
func (a *API) Run(ctx context.Context, terminal *term.Terminal) error {
	n, err := a.fleet.newNode(terminal)
	if err != nil {
		return err
	}
	if err := a.webhooks.resolve(); err != nil {
		return err
	}
	n.version, n.webhooks, n.shutdownDelay = a.Version, a.webhooks, a.shutdownDelay
	if err := n.listen(&a.listen); err != nil {
		return err
	}
	defer n.listener.Close()
	return n.run(ctx, func(context.Context, *store.Store) error {
		n.log.Info("ready", "url", n.listener.URL(), "dashboard", n.listener.DashboardURL())
		return nil
	})
}

// Worker is a node that runs jobs and serves no API.
type Worker struct {
	fleet  fleetFlags
	worker workerFlags
}

// AddFlags adds the node's flags.
func (w *Worker) AddFlags(flags *pflag.FlagSet) {
	w.worker.addServiceFlags(flags)
	w.fleet.addFlags(flags)
}

// Run works until ctx ends and the running jobs have drained.
func (w *Worker) Run(ctx context.Context, terminal *term.Terminal) (err error) {
	n, err := w.fleet.newNode(terminal)
	if err != nil {
		return err
	}
	n.host, err = w.worker.openHost(ctx, terminal, n.rules.Languages, &w.fleet.logging)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.host.Close()) }()
	return n.run(ctx, func(context.Context, *store.Store) error {
		n.log.Info("ready", "backend", n.host.Isolation(), "slots", w.worker.slots)
		return nil
	})
}
