package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/local"
)

type upCommand struct {
	term       *terminal
	dataDir    string
	secretKeys string
	listen     listenSettings
	notify     notifySettings
	worker     workerSettings
	policy     policySettings
	logging    logSettings
	migrate    store.MigrateOptions
}

func newUpCommand(term *terminal) *cobra.Command {
	c := &upCommand{term: term}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run the API and a worker over a private Postgres and Redis",
		Long: `Run the API and a worker, over a private Postgres and Redis in the data directory.
Once ready, kiln writes the file env there, with the variables that clients and
further workers need. The token and all data survive a restart. With --slots 0
there is no worker, and no need for root.`,
		Example: `  kiln up --data-dir data &
  set -a; . data/env; set +a
  kiln run jobs.jsonl`,
		Args: cobra.NoArgs,
		RunE: runner(c.run).cobra,
	}
	cmd.Flags().StringVar(&c.dataDir, "data-dir", defaultDataDir(), "the `DIR` for Postgres, Redis and the env file")
	addSecretKeysFlag(cmd.Flags(), &c.secretKeys)
	c.listen.addFlags(cmd.Flags())
	c.notify.addFlags(cmd.Flags())
	c.worker.addServiceFlags(cmd.Flags())
	c.policy.addFlags(cmd.Flags())
	c.logging.addFlags(cmd.Flags(), "info")
	addAuditRetentionFlag(cmd.Flags(), &c.migrate)
	return cmd
}

func defaultDataDir() string {
	home, err := os.UserHomeDir()
	switch data := os.Getenv("XDG_DATA_HOME"); {
	case os.Geteuid() == 0 || err != nil:
		return "/var/lib/kiln"
	case data != "":
		return filepath.Join(data, "kiln")
	}
	return filepath.Join(home, ".local/share/kiln")
}

func (c *upCommand) run(ctx context.Context, _ []string) (err error) {
	service, backend := &service{log: c.logging.logger(c.term)}, c.worker.backend.name
	if service.rules, err = c.policy.rules(); err != nil {
		return err
	}
	if service.notify, err = c.notify.checked(); err != nil {
		return err
	}
	if err := checkAuditRetention(c.migrate); err != nil {
		return err
	}
	if c.worker.slots != 0 {
		if service.workshop, err = c.worker.open(ctx, c.term, service.rules.Languages, &c.logging); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, service.workshop.close()) }()
		backend = service.workshop.isolation()
	}
	dir, err := filepath.Abs(c.dataDir)
	if err != nil {
		return err
	}
	stack, err := service.startStack(ctx, dir, c.migrate)
	if err != nil {
		return err
	}
	// Only now is the directory ours. While the file is there, it is true.
	envFile := filepath.Join(dir, "env")
	_ = os.Remove(envFile)
	defer func() {
		_ = os.Remove(envFile)
		err = errors.Join(err, stack.Close())
	}()
	if service.secretKeys = c.secretKeys; c.secretKeys == "" {
		if service.secretKeys, err = keptSecretKeys(filepath.Join(dir, "secret-keys")); err != nil {
			return local.BlameFullDisk(dir, err)
		}
	}
	if service.listener, err = c.listen.open(service.log); err != nil {
		return err
	}
	defer service.listener.Close()
	service.judge0Origins = c.listen.judge0Origins

	return service.run(ctx, func(ctx context.Context, db *store.Store) error {
		own, err := setUpOwnTenant(ctx, db, dir, backend)
		if err != nil {
			return local.BlameFullDisk(dir, err)
		}
		if err := writePrivately(envFile, "KILN_URL="+service.listener.URL()+"\nKILN_TOKEN="+own.token+
			"\nKILN_DATABASE_URL="+service.databaseURL+"\nKILN_REDIS_URL="+service.redisURL+"\nKILN_WEBHOOK_SECRET="+own.webhookSecret+
			"\nKILN_SECRET_KEYS="+service.secretKeys+"\n"); err != nil {
			return local.BlameFullDisk(dir, err)
		}
		if backend == jobs.IsolationDocker {
			service.log.Warn("jobs run in containers that share this host's kernel; submit only code that you trust")
		}
		service.log.Info("ready", "url", service.listener.URL(), "dashboard", service.listener.DashboardURL(), "env", envFile, "backend", backend, "slots", c.worker.slots)
		return nil
	})
}

// startStack starts a private Postgres and Redis in dir, for the service to stand on.
func (s *service) startStack(ctx context.Context, dir string, options store.MigrateOptions) (*local.Stack, error) {
	stack, err := local.Start(ctx, dir)
	if err != nil {
		return nil, local.BlameFullDisk(dir, err)
	}
	options.Role = local.Role
	if err := store.Migrate(ctx, stack.Postgres.OwnerURL(), options); err != nil {
		return nil, errors.Join(local.BlameFullDisk(dir, err), stack.Close())
	}
	s.databaseURL, s.redisURL = stack.Postgres.URL(), stack.Redis.URL()
	return stack, nil
}
