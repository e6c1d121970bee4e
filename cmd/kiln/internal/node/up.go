package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/admin"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/local"
)

// Up is an API and a worker over a private stack, whose data directory is kept between runs.
type Up struct {
	Version    string
	dataDir    string
	secretKeys string
	listen     listenFlags
	webhooks   webhookFlags
	worker     workerFlags
	storage    storageFlags
	policy     policyFlags
	logging    cliflag.Logging
	migration  admin.Migration
}

// AddFlags adds the node's flags.
func (u *Up) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&u.dataDir, "data-dir", defaultDataDir(), "the `DIR` for Postgres, Redis, the bucket and the env file")
	addSecretKeysFlag(flags, &u.secretKeys)
	u.listen.addFlags(flags)
	u.webhooks.addFlags(flags)
	u.worker.addServiceFlags(flags)
	u.storage.addBucketFlag(flags, "DATA-DIR/bucket; none for a new fleet without one")
	u.storage.addRegistryFlag(flags)
	u.policy.addFlags(flags)
	u.logging.AddFlags(flags, "info")
	u.migration.AddFlags(flags)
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

// Run serves until ctx ends and the running jobs have drained.
func (u *Up) Run(ctx context.Context, terminal *term.Terminal) (err error) {
	rules, err := u.policy.rules()
	if err != nil {
		return err
	}
	if err := u.webhooks.resolve(); err != nil {
		return err
	}
	if err := u.migration.Check(); err != nil {
		return err
	}
	if err := u.storage.check(); err != nil {
		return err
	}
	u.storage.ownBucket = filepath.Join(u.dataDir, "bucket")
	n := &node{rules: rules, storage: u.storage, secretKeys: u.secretKeys, version: u.Version, webhooks: u.webhooks, log: u.logging.Logger(terminal)}
	if u.worker.slots != 0 {
		u.worker.snapshotDir = cmp.Or(u.worker.snapshotDir, filepath.Join(u.dataDir, "snapshots"))
		n.host, err = u.worker.openHost(ctx, terminal, rules.Languages, &u.logging)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, n.host.Close()) }()
	}
	dir, err := filepath.Abs(u.dataDir)
	if err != nil {
		return err
	}
	stack, err := n.startStack(ctx, dir, u.migration.MigrateOptions)
	if err != nil {
		return err
	}
	// The stack has locked the directory, so an env file there is stale. It must exist only while the node is ready.
	removeEnvFiles(dir)
	defer func() {
		removeEnvFiles(dir)
		err = errors.Join(err, stack.Close())
	}()
	if n.secretKeys == "" {
		n.secretKeys, err = loadOrCreateSecretKeys(filepath.Join(dir, "secret-keys"))
		if err != nil {
			return local.BlameFullDisk(dir, err)
		}
	}
	if err := n.listen(&u.listen); err != nil {
		return err
	}
	defer n.listener.Close()
	return n.run(ctx, func(ctx context.Context, db *store.Store) error { return u.announce(ctx, n, db, dir) })
}

func envFile(dir string) string { return filepath.Join(dir, "env") }

func removeEnvFiles(dir string) { _, _ = os.Remove(envFile(dir)), os.Remove(e2bEnvFile(dir)) }

// announce writes the env files, and logs that the node is ready.
func (u *Up) announce(ctx context.Context, n *node, db *store.Store, dir string) error {
	backend := jobs.IsolationOf(string(u.worker.backend.name))
	if n.host != nil {
		backend = n.host.Isolation()
	}
	own, err := setUpOwnTenant(ctx, db, dir, backend)
	if err == nil {
		err = n.writeE2BEnv(dir, own.token) // It comes first, since the other says that the node is ready.
	}
	if err != nil {
		return local.BlameFullDisk(dir, err)
	}
	variables := []string{
		"KILN_URL=" + n.listener.URL(),
		"KILN_TOKEN=" + own.token,
		"KILN_DATABASE_URL=" + n.databaseURL,
		"KILN_REDIS_URL=" + n.redisURL,
		"KILN_WEBHOOK_SECRET=" + own.webhookSecret,
		"KILN_SECRET_KEYS=" + n.secretKeys,
	}
	if err := writePrivately(envFile(dir), strings.Join(variables, "\n")+"\n"); err != nil {
		return local.BlameFullDisk(dir, err)
	}
	if backend == jobs.IsolationDocker {
		n.log.Warn("jobs run in containers that share this host's kernel; submit only code that you trust")
	}
	n.log.Info("ready", "url", n.listener.URL(), "dashboard", n.listener.DashboardURL(), "env", envFile(dir), "backend", backend, "slots", u.worker.slots)
	return nil
}

// startStack starts a private Postgres and Redis in dir, migrates the database, and points the node at them.
func (n *node) startStack(ctx context.Context, dir string, options store.MigrateOptions) (*local.Stack, error) {
	stack, err := local.Start(ctx, dir)
	if err != nil {
		return nil, local.BlameFullDisk(dir, err)
	}
	options.Role = local.Role
	if err := store.Migrate(ctx, stack.Postgres.OwnerURL(), options); err != nil {
		return nil, errors.Join(local.BlameFullDisk(dir, err), stack.Close())
	}
	n.databaseURL, n.redisURL = stack.Postgres.URL(), stack.Redis.URL()
	return stack, nil
}
