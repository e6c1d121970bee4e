// Package docker runs each sandbox in a hardened container, on a Docker daemon
// of this host. Under runc a job shares the host's kernel, so this is the
// backend for trusted code, or for a GPU.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/docker/apparmor"
	"example.com/kiln/sandbox/rundir"
)

// Config sets up a Backend. The zero value works.
type Config struct {
	// Host is the daemon's socket, as unix:///PATH. Default: $DOCKER_HOST, or Docker's usual one.
	Host string
	// Runtime names one of the daemon's runtimes, such as runsc. Default: the daemon's.
	Runtime string
	// Agent is the path of kiln-agent. Default: beside this executable.
	Agent string
	// RunDir holds the locks that tell live backends from dead ones. Default: /run/kiln/docker.
	RunDir string
	// Log is told of slow work. Default: slog.Default().
	Log *slog.Logger
}

// Backend implements sandbox.Backend.
type Backend struct {
	client  *client.Client
	runtime runtime
	images  *importer
	dir     *rundir.Dir
}

// runtime is how the daemon isolates a container.
type runtime struct {
	name             string
	gVisor, appArmor bool
}

// ownerLabel is on every container. Its value is the run directory of the backend that made it.
const ownerLabel = "kiln.owner"

// callTimeout bounds a call to the daemon that must not be cancelled halfway.
const callTimeout = 2 * time.Minute

// New connects to the daemon and checks that it can apply every limit.
func New(ctx context.Context, config Config) (_ *Backend, err error) {
	agentPath, err := sandbox.FindAgent(config.Agent)
	if err != nil {
		return nil, err
	}
	agent, err := os.ReadFile(agentPath)
	if err != nil {
		return nil, err
	}
	runDir, err := filepath.Abs(cmp.Or(config.RunDir, "/run/kiln/docker"))
	if err != nil {
		return nil, err
	}

	b := &Backend{}
	if b.client, err = connect(cmp.Or(config.Host, os.Getenv(client.EnvOverrideHost), client.DefaultDockerHost)); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = b.client.Close()
		}
	}()
	info, err := b.client.Info(ctx)
	if err != nil {
		return nil, fmt.Errorf("reach Docker: %w", err)
	}
	if b.runtime, err = chooseRuntime(info, config.Runtime); err != nil {
		return nil, err
	}
	if b.runtime.appArmor {
		if err := apparmor.Load(ctx); err != nil {
			return nil, err
		}
	}
	if b.dir, err = rundir.Claim(runDir); err != nil {
		return nil, fmt.Errorf("claim a run directory: %w", err)
	}
	b.images = newImporter(b.client, agent, cmp.Or(config.Log, slog.Default()))
	return b, nil
}

func connect(host string) (*client.Client, error) {
	if !strings.HasPrefix(host, "unix://") {
		return nil, fmt.Errorf("the Docker host %q is not a unix:// socket: kiln reads each container's cgroup, so the daemon must run on this host", host)
	}
	return client.NewClientWithOpts(client.WithHost(host), client.WithAPIVersionNegotiation())
}

// chooseRuntime fails if the daemon lacks the runtime, or would drop a limit.
func chooseRuntime(info system.Info, name string) (runtime, error) {
	offers := func(option string) bool {
		return slices.ContainsFunc(info.SecurityOptions, func(offered string) bool { return strings.HasPrefix(offered, "name="+option) })
	}
	var lacks []string
	for feature, present := range map[string]bool{
		"memory limits": info.MemoryLimit,
		"swap limits":   info.SwapLimit,
		"CPU limits":    info.CPUCfsQuota && info.CPUCfsPeriod,
		"pid limits":    info.PidsLimit,
		"seccomp":       offers("seccomp"),
	} {
		if !present {
			lacks = append(lacks, feature)
		}
	}
	slices.Sort(lacks)
	if len(lacks) > 0 {
		return runtime{}, fmt.Errorf("this Docker daemon cannot apply %s; `docker info` says why", strings.Join(lacks, ", "))
	}

	name = cmp.Or(name, info.DefaultRuntime)
	found, ok := info.Runtimes[name]
	if !ok {
		return runtime{}, fmt.Errorf("this Docker daemon has no runtime %q; add it to \"runtimes\" in its daemon.json", name)
	}
	gVisor := strings.Contains(name+" "+filepath.Base(found.Path)+" "+found.Type, "runsc")
	return runtime{name: name, gVisor: gVisor, appArmor: offers("apparmor")}, nil
}

// Name implements sandbox.Backend. It is the same under every runtime.
func (b *Backend) Name() string { return "docker" }

// MaxLayers implements sandbox.Backend. Docker stacks at most 125.
func (*Backend) MaxLayers() int { return 100 }

// Sweep removes the containers of dead backends, and old images that no container uses.
func (b *Backend) Sweep(ctx context.Context) error {
	// A directory goes with its owner, or with a reboot. Containers outlast both.
	errs := []error{rundir.Sweep(filepath.Dir(b.dir.Path), func(*rundir.Dir) error { return nil })}
	errs = append(errs, b.removeContainers(ctx, func(owner string) bool {
		_, err := os.Stat(owner)
		return errors.Is(err, fs.ErrNotExist)
	}))
	return errors.Join(append(errs, b.images.prune(ctx))...)
}

// Close implements sandbox.Backend. Imported images stay for the next backend.
func (b *Backend) Close() error {
	b.images.close()
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	err := b.removeContainers(ctx, func(owner string) bool { return owner == b.dir.Path })
	return errors.Join(err, b.dir.Release(), b.client.Close())
}

func (b *Backend) removeContainers(ctx context.Context, owned func(owner string) bool) error {
	containers, err := b.client.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", ownerLabel))})
	if err != nil {
		return fmt.Errorf("list containers: %w", err)
	}
	var errs []error
	for _, found := range containers {
		if owned(found.Labels[ownerLabel]) {
			errs = append(errs, removeContainer(ctx, b.client, found.ID))
		}
	}
	return errors.Join(errs...)
}
