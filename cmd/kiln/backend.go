package main

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/doctor"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/docker"
	"example.com/kiln/sandbox/firecracker"
	"example.com/kiln/sandbox/gvisor"
	"example.com/kiln/sandbox/image"
)

const autoBackend jobs.Isolation = "auto"

// backendSettings choose and configure the backend.
type backendSettings struct {
	name         jobs.Isolation
	agent        string
	imageDir     string
	trialTimeout time.Duration

	gvisor      gvisor.Config
	firecracker firecracker.Config
	docker      docker.Config
}

func (s *backendSettings) addFlags(flags *pflag.FlagSet, initial jobs.Isolation) {
	flags.Var(oneOf(&s.name, initial, slices.Concat(jobs.Isolations, []jobs.Isolation{autoBackend})...), "backend",
		"gvisor, firecracker, docker, or auto for the strongest that works")
	flags.StringVar(&s.agent, "agent", "", "the `PATH` of kiln-agent (default beside kiln)")
	flags.StringVar(&s.imageDir, "image-dir", image.DefaultDir, "the `DIR` that holds images")
	flags.DurationVar(&s.trialTimeout, "trial-timeout", 2*time.Minute, "how long auto and doctor give each backend to prove itself")

	flags.StringVar(&s.gvisor.Runsc, "runsc", "", "the `PATH` of gVisor's runsc (default the one that was installed with kiln, or in PATH)")
	flags.StringVar(&s.gvisor.StateDir, "gvisor-dir", gvisor.DefaultStateDir, "the `DIR` for gVisor's bundles and snapshots")
	flags.Var(oneOf(&s.gvisor.Platform, "systrap", "systrap", "kvm"), "gvisor-platform", "systrap or kvm")

	flags.StringVar(&s.firecracker.Firecracker, "firecracker", "", "the `PATH` of firecracker (default in PATH)")
	flags.StringVar(&s.firecracker.Jailer, "jailer", "", "the `PATH` of Firecracker's jailer (default in PATH)")
	flags.StringVar(&s.firecracker.Kernel, "guest-kernel", "", "the `PATH` of the guests' vmlinux (default the installed one)")
	flags.StringVar(&s.firecracker.StateDir, "firecracker-dir", "", "the `DIR` for jails and snapshots (default /var/cache/kiln/firecracker)")
	flags.BoolVar(&s.firecracker.NoSnapshots, "firecracker-no-snapshots", false, "boot every microVM cold")
	flags.DurationVar(&s.firecracker.StartTimeout, "firecracker-start-timeout", 0, "how long one boot or restore may take (default 30s)")
	flags.BoolVar(&s.firecracker.Console, "firecracker-console", false, "give guests a serial console, to see why a boot fails")

	flags.StringVar(&s.docker.Host, "docker-host", "", "the Docker daemon's socket, as a `URL` (default DOCKER_HOST, or the usual one)")
	flags.StringVar(&s.docker.Runtime, "docker-runtime", "", "the `name` of one of the daemon's runtimes, such as runsc")
}

// candidates returns the backends that --backend allows, strongest first.
func (s *backendSettings) candidates(log *slog.Logger) []doctor.Candidate {
	s.firecracker.Agent, s.gvisor.Agent, s.docker.Agent = s.agent, s.agent, s.agent
	s.firecracker.Log, s.gvisor.Log, s.docker.Log = log, log, log
	return slices.DeleteFunc([]doctor.Candidate{
		{Name: jobs.IsolationFirecracker, Open: func(context.Context) (sandbox.Backend, error) { return firecracker.New(s.firecracker) }},
		{Name: jobs.IsolationGVisor, Open: func(context.Context) (sandbox.Backend, error) { return gvisor.New(s.gvisor) }},
		{Name: jobs.IsolationDocker, Open: func(ctx context.Context) (sandbox.Backend, error) { return docker.New(ctx, s.docker) }},
	}, func(candidate doctor.Candidate) bool { return s.name != autoBackend && s.name != candidate.Name })
}

func (s *backendSettings) trial(images *image.Store, languages *jobs.Languages, log *slog.Logger) doctor.Trial {
	return doctor.Trial{Images: images, Languages: languages, Deadline: s.trialTimeout, Log: log}
}

func (s *backendSettings) open(ctx context.Context, term *terminal, trial doctor.Trial) (sandbox.Backend, error) {
	candidates := s.candidates(trial.Log)
	if s.name != autoBackend {
		return candidates[0].Open(ctx)
	}
	backend, err := trial.First(ctx, candidates)
	if err == nil {
		term.notef("Using %s, the strongest backend that works on this host.", backend.Name())
	}
	return backend, err
}
