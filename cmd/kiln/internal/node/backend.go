package node

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/doctor"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/container"
	"example.com/kiln/sandbox/docker"
	"example.com/kiln/sandbox/firecracker"
	"example.com/kiln/sandbox/gvisor"
	"example.com/kiln/sandbox/image"
)

// AutoBackend stands for the strongest backend that works on this host.
const AutoBackend jobs.Isolation = "auto"

// BackendFlags choose and configure the backend. This is the only place that knows the backends by name.
type BackendFlags struct {
	name         jobs.Isolation
	Agent        string
	ImageDir     string
	diskDir      string
	trialTimeout time.Duration

	gvisor      gvisor.Config
	firecracker firecracker.Config
	container   container.Config
	docker      docker.Config
}

// AddFlags adds the flags, with initial as the default backend.
func (f *BackendFlags) AddFlags(flags *pflag.FlagSet, initial jobs.Isolation) {
	flags.Var(cliflag.OneOf(&f.name, initial, slices.Concat(jobs.Isolations, []jobs.Isolation{jobs.BackendContainer, AutoBackend})...), "backend",
		"gvisor, firecracker, container, docker, or auto for the strongest that works")
	flags.StringVar(&f.Agent, "agent", "", "the `PATH` of kiln-agent (default beside kiln)")
	flags.StringVar(&f.ImageDir, "image-dir", image.DefaultDir, "the `DIR` that holds images")
	flags.StringVar(&f.diskDir, "disk-dir", gvisor.DefaultDiskDir, "the `DIR`, not in memory, for the disks of sandboxes and for paused sandboxes")
	flags.DurationVar(&f.trialTimeout, "trial-timeout", 2*time.Minute, "how long auto and doctor give each backend to prove itself")

	flags.StringVar(&f.gvisor.Runsc, "runsc", "", "the `PATH` of gVisor's runsc (default the one that was installed with kiln, or in PATH)")
	flags.StringVar(&f.gvisor.StateDir, "gvisor-dir", gvisor.DefaultStateDir, "the `DIR` for gVisor's bundles and snapshots")
	flags.Var(cliflag.OneOf(&f.gvisor.Platform, "systrap", "systrap", "kvm"), "gvisor-platform", "systrap or kvm")

	flags.StringVar(&f.firecracker.Firecracker, "firecracker", "", "the `PATH` of firecracker (default in PATH)")
	flags.StringVar(&f.firecracker.Jailer, "jailer", "", "the `PATH` of Firecracker's jailer (default in PATH)")
	flags.StringVar(&f.firecracker.Kernel, "guest-kernel", "", "the `PATH` of the guests' vmlinux (default the installed one)")
	flags.StringVar(&f.firecracker.StateDir, "firecracker-dir", "", "the `DIR` for jails and snapshots (default /var/cache/kiln/firecracker)")
	flags.BoolVar(&f.firecracker.NoSnapshots, "firecracker-no-snapshots", false, "boot every microVM cold")
	flags.DurationVar(&f.firecracker.StartTimeout, "firecracker-start-timeout", 0, "how long one boot or restore may take (default 30s)")
	flags.BoolVar(&f.firecracker.Console, "firecracker-console", false, "give guests a serial console, to see why a boot fails")

	flags.StringVar(&f.container.Crun, "crun", "", "the `PATH` of crun, for the container backend (default in PATH)")

	flags.StringVar(&f.docker.Host, "docker-host", "", "the Docker daemon's socket, as a `URL` (default DOCKER_HOST, or the usual one)")
	flags.StringVar(&f.docker.Runtime, "docker-runtime", "", "the `name` of one of the daemon's runtimes, such as runsc")
}

// Candidates returns the backends that --backend allows, strongest first.
// Docker comes before the container backend, since it can add AppArmor or gVisor.
func (f *BackendFlags) Candidates(log *slog.Logger) []doctor.Candidate {
	f.firecracker.Agent, f.gvisor.Agent, f.container.Agent, f.docker.Agent = f.Agent, f.Agent, f.Agent, f.Agent
	f.firecracker.Log, f.gvisor.Log, f.container.Log, f.docker.Log = log, log, log, log
	f.gvisor.DiskDir = f.diskDir
	return slices.DeleteFunc([]doctor.Candidate{
		{Name: jobs.IsolationFirecracker, Open: func(context.Context) (sandbox.Backend, error) { return firecracker.New(f.firecracker) }},
		{Name: jobs.IsolationGVisor, Open: func(context.Context) (sandbox.Backend, error) { return gvisor.New(f.gvisor) }},
		{Name: jobs.IsolationDocker, Open: func(ctx context.Context) (sandbox.Backend, error) { return docker.New(ctx, f.docker) }},
		{Name: jobs.BackendContainer, Open: func(context.Context) (sandbox.Backend, error) { return container.New(f.container) }},
	}, func(candidate doctor.Candidate) bool { return f.name != AutoBackend && f.name != candidate.Name })
}

// Trial returns the test that tells whether a backend works.
func (f *BackendFlags) Trial(images *image.Store, languages *jobs.Languages, log *slog.Logger) doctor.Trial {
	return doctor.Trial{Images: images, Languages: languages, Timeout: f.trialTimeout, Log: log}
}

func (f *BackendFlags) open(ctx context.Context, terminal *term.Terminal, trial doctor.Trial) (sandbox.Backend, error) {
	candidates := f.Candidates(trial.Log)
	if f.name != AutoBackend {
		return candidates[0].Open(ctx)
	}
	backend, err := trial.First(ctx, candidates)
	if err == nil {
		terminal.Notef("Using %s, the strongest backend that works on this host.", backend.Name())
	}
	return backend, err
}
