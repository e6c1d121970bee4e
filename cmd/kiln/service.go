package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"example.com/kiln/api"
	"example.com/kiln/api/admit"
	"example.com/kiln/api/judge0"
	"example.com/kiln/api/sandboxfusion"
	"example.com/kiln/api/watch"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/secrets"
	jobrunner "example.com/kiln/worker/runner"
)

// policySettings are what the operator allows. Every node admits jobs, so all should have the same.
type policySettings struct {
	maximums     jobs.Limits
	languagesDir string
}

func (s *policySettings) addFlags(flags *pflag.FlagSet) {
	s.maximums = jobs.DefaultMaximums
	addLimitFlags(flags, &s.maximums, "max-", "the most that a job may ask for as limits.%s")
	flags.StringVar(&s.languagesDir, "languages-dir", "", "a `DIR` of more languages, one in each subdirectory")
}

func (s *policySettings) rules() (jobs.Rules, error) {
	languages, err := jobs.LoadLanguages(s.languagesDir)
	if err == nil {
		_, err = s.maximums.Resolve(s.maximums)
	}
	if err != nil {
		return jobs.Rules{}, badInput(err)
	}
	return jobs.Rules{Languages: languages, Maximums: s.maximums}, nil
}

func addSecretKeysFlag(flags *pflag.FlagSet, keys *string) {
	flags.StringVar(keys, "secret-keys", "", "the `KEYS` for jobs' secrets, newest first; prefer KILN_SECRET_KEYS, which other users cannot see")
}

// service is one node: an API, a worker or both, over a Postgres and a Redis.
type service struct {
	databaseURL, redisURL string
	rules                 jobs.Rules
	// secretKeys is the text of a keyring.
	secretKeys string
	log        *slog.Logger
	// These two apply to a node with a listener.
	notify        notifySettings
	judge0Origins []string
	// Either may be nil.
	listener *api.Listener
	workshop *workshop
}

// run serves until ctx ends and the worker has drained. ready is called once jobs can be taken.
func (s *service) run(ctx context.Context, ready func(context.Context, *store.Store) error) (err error) {
	keyring, err := secrets.ParseKeyring(s.secretKeys)
	if err != nil {
		return badInput(fmt.Errorf("KILN_SECRET_KEYS: %w", err))
	}
	db, err := store.Open(ctx, s.databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	redis, err := queue.Open(ctx, s.redisURL, s.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, redis.Close()) }()
	bus := notify.New(redis)
	defer func() { err = errors.Join(err, bus.Close()) }()
	watcher := watch.New(db, redis, bus)
	defer watcher.Close()
	gate := &admit.Gate{Store: db, Redis: redis, Bus: bus, Languages: s.rules.Languages, Maximums: s.rules.Maximums, Secrets: keyring, Demand: jobrunner.Demand}
	if gate.CheckWebhook, err = s.notify.webhookChecker(ctx, db, s.listener != nil); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return gate.ServeRedis(ctx) })

	// The API outlasts the worker, so that callers get the results of the jobs that it drains.
	apiCtx, stopAPI := context.WithCancel(context.WithoutCancel(ctx))
	defer stopAPI()
	working := make(chan struct{})
	group.Go(func() error {
		defer stopAPI()
		if s.workshop != nil {
			// However busy the API is, heartbeats must find a connection.
			own, err := db.NewPool(ctx)
			if err != nil {
				return err
			}
			defer own.Close()
			workersGate := *gate
			workersGate.Store = own
			return s.workshop.run(ctx, &workersGate, working)
		}
		close(working)
		<-ctx.Done()
		return nil
	})
	group.Go(func() error {
		select {
		case <-working:
		case <-ctx.Done():
			return nil
		}
		if s.listener != nil {
			server := api.New(api.Config{Gate: gate, Watcher: watcher, Version: version(), Log: s.log, Mounts: map[string]http.Handler{
				"/sandboxfusion/": sandboxfusion.New(sandboxfusion.Config{Gate: gate, Watcher: watcher, Log: s.log}),
				"/judge0/":        judge0.New(judge0.Config{Gate: gate, Watcher: watcher, Origins: s.judge0Origins, Log: s.log}),
			}})
			group.Go(func() error { return server.Serve(apiCtx, s.listener) })
			group.Go(func() error {
				s.notify.run(apiCtx, db, bus, s.log)
				return nil
			})
		}
		return ready(ctx, db)
	})
	return group.Wait()
}
