package node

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
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/rundir"
	"example.com/kiln/store"
	"example.com/kiln/store/secrets"
)

// Private is an API and a worker over a private stack, all of which last for one command.
type Private struct {
	Version string
	worker  workerFlags
	storage storageFlags
	policy  policyFlags
	logging cliflag.Logging
}

// AddFlags adds the node's flags. Most are hidden, since they would bury the command's own; `kiln up --help` shows them.
func (p *Private) AddFlags(flags *pflag.FlagSet) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	p.worker.addFlags(own)
	p.storage.addRegistryFlag(own)
	p.policy.addFlags(own)
	p.logging.AddFlags(own, "warn")
	own.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "backend" && flag.Name != "slots" && flag.Name != "registry-allow"
		flag.Usage = "without KILN_URL: " + flag.Usage
	})
	flags.AddFlagSet(own)
}

// Rules returns what the node will allow.
func (p *Private) Rules() (jobs.Rules, error) { return p.policy.rules() }

// Run starts the node, calls use with its address and an API key, and then removes every trace of it.
func (p *Private) Run(ctx context.Context, terminal *term.Terminal, use func(ctx context.Context, url, token string) error) (err error) {
	rules, err := p.policy.rules()
	if err != nil {
		return err
	}
	if err := p.storage.check(); err != nil {
		return err
	}
	n := &node{rules: rules, storage: p.storage, secretKeys: secrets.NewKey(), version: p.Version, log: p.logging.Logger(terminal)}
	p.worker.drain = time.Millisecond // Once use has returned, nobody would read a result.
	n.host, err = p.worker.openHost(ctx, terminal, rules.Languages, &p.logging)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.host.Close()) }()
	dir, err := claimRunDir()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Release()) }()
	n.host.SnapshotDir = filepath.Join(dir.Path, "snapshots")
	stack, err := n.startStack(ctx, dir.Path, store.MigrateOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stack.Close()) }()
	n.listener, err = api.Listen("127.0.0.1:0", "", "")
	if err != nil {
		return err
	}
	defer n.listener.Close()
	return n.runWhile(ctx, dir.Path, use)
}

// runWhile runs the node for as long as use runs. Once use has started, the end of ctx
// (Ctrl-C) no longer stops the node, so that use still has a server to cancel its jobs with.
func (n *node) runWhile(ctx context.Context, dir string, use func(ctx context.Context, url, token string) error) error {
	nodeCtx, stopNode := context.WithCancel(context.WithoutCancel(ctx))
	defer stopNode()
	detachNode := context.AfterFunc(ctx, stopNode)
	defer detachNode()

	useErr := context.Canceled
	err := n.run(nodeCtx, func(nodeCtx context.Context, db *store.Store) error {
		own, err := setUpOwnTenant(nodeCtx, db, dir, n.host.Isolation())
		if err != nil {
			return err
		}
		// Whoever writes the jobs is also the operator here.
		if err := allowAnyNetwork(nodeCtx, db); err != nil {
			return err
		}
		detached := detachNode()
		if !detached {
			return nil // Ctrl-C came first, and the node is stopping.
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		detachUse := context.AfterFunc(nodeCtx, cancel)
		defer detachUse()
		useErr = use(ctx, n.listener.URL(), own.token)
		stopNode()
		return nil
	})
	if err != nil {
		return err
	}
	return useErr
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
