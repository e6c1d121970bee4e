package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"example.com/kiln/api"
	"example.com/kiln/client"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/rundir"
	"example.com/kiln/store"
	"example.com/kiln/store/secrets"
)

// session is the server at KILN_URL or, without one, a private stack that lasts for one command.
type session struct {
	remote
	worker  workerSettings
	policy  policySettings
	logging logSettings
}

func (s *session) addFlags(flags *pflag.FlagSet) {
	s.remote.addFlags(flags)
	private := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.worker.addFlags(private)
	s.policy.addFlags(private)
	s.logging.addFlags(private, "warn")
	private.VisitAll(func(flag *pflag.Flag) {
		// The rest would bury a command's own flags. `kiln up --help` shows them.
		flag.Hidden = flag.Name != "backend" && flag.Name != "slots"
		flag.Usage = "without KILN_URL: " + flag.Usage
	})
	flags.AddFlagSet(private)
}

// rules returns what the server will allow, or nil if only the server knows.
func (s *session) rules() (*jobs.Rules, error) {
	if s.url != "" {
		return nil, nil
	}
	rules, err := s.policy.rules()
	return &rules, err
}

// warnOfUnsaved warns of collected files that go with the private stack, since no directory was named for them.
func (s *session) warnOfUnsaved(term *terminal, files int, artifactDir string) {
	if files > 0 && artifactDir == "" && s.url == "" {
		term.warnf("%s not saved; name a directory with --artifacts", plural(files, "collected file"))
	}
}

// with calls use with a client. A private stack is gone when it returns.
func (s *session) with(ctx context.Context, term *terminal, use func(context.Context, *client.Client) error) (err error) {
	if s.url != "" {
		return s.remote.with(ctx, term, use)
	}
	service := &service{secretKeys: secrets.NewKey(), log: s.logging.logger(term)}
	if service.rules, err = s.policy.rules(); err != nil {
		return err
	}
	s.worker.drain = time.Millisecond // Nobody is left to want a result.
	if service.workshop, err = s.worker.open(ctx, term, service.rules.Languages, &s.logging); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.workshop.close()) }()
	dir, err := claimRunDir()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Release()) }()
	stack, err := service.startStack(ctx, dir.Path, store.MigrateOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stack.Close()) }()
	if service.listener, err = api.Listen("127.0.0.1:0", "", ""); err != nil {
		return err
	}
	defer service.listener.Close()
	return service.runFor(ctx, dir.Path, func(ctx context.Context, token string) error {
		private := remote{url: service.listener.URL(), token: token, retryFor: s.retryFor}
		return private.with(ctx, term, use)
	})
}

// runFor runs the service for as long as use does. Once use has started, Ctrl-C
// reaches it alone, so that it has a server to cancel its jobs with.
func (s *service) runFor(ctx context.Context, dir string, use func(ctx context.Context, token string) error) error {
	serviceCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	ignoreCtrlC := context.AfterFunc(ctx, stop)
	defer ignoreCtrlC()

	outcome := context.Canceled
	err := s.run(serviceCtx, func(serviceCtx context.Context, db *store.Store) error {
		own, err := setUpOwnTenant(serviceCtx, db, dir, s.workshop.isolation())
		if err == nil {
			err = allowAnyNetwork(serviceCtx, db) // Whoever writes the jobs is the operator here.
		}
		if err != nil || !ignoreCtrlC() {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(serviceCtx, cancel)()
		outcome = use(ctx, own.token)
		stop()
		return nil
	})
	if err != nil {
		return err
	}
	return outcome
}

// claimRunDir makes the directory of a private stack, and removes those of runs that were killed.
func claimRunDir() (*rundir.Dir, error) {
	root := filepath.Join(os.TempDir(), fmt.Sprintf("kiln-runs-%d", os.Geteuid()))
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	var stat syscall.Stat_t
	if err := syscall.Lstat(root, &stat); err != nil || int(stat.Uid) != os.Geteuid() || stat.Mode&(syscall.S_IFMT|0o777) != syscall.S_IFDIR|0o700 {
		return nil, fmt.Errorf("%s is not a private directory of this user; remove it, or set TMPDIR", root)
	}
	_ = rundir.Sweep(root, func(*rundir.Dir) error { return nil }) // The next run tries again.
	return rundir.Claim(root)
}
