package runner

import (
	"context"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
	"example.com/kiln/worker/runner/setupcache"
)

const (
	// Installers print a lot. Only the end of their output is kept, because the errors are there.
	setupOutputBytes     = 64 << 20
	keptSetupOutputBytes = 256 << 10
	// minInputsTime is the least time allowed for matching setup.inputs, however short setup_seconds is.
	minInputsTime = 10 * time.Second
)

// setUp runs the set-up commands, unless their result is cached, and has the job's sandboxes
// start with what they wrote. It returns the files that are still to be placed.
func (a *attempt) setUp(ctx context.Context, image sandbox.Image, files []sandbox.File) ([]sandbox.File, error) {
	resume := a.clock.pause() // The set-up has a limit of its own.
	defer resume()
	began, startTime := time.Now(), a.startTime
	defer func() {
		a.setupTime = time.Since(began)
		a.startTime = startTime // Starting the set-up's sandbox counts as set-up.
	}()

	installer, err := a.newInstaller(ctx, image, files)
	if err != nil {
		return nil, err
	}
	defer installer.discard()
	if a.job.Setup.Inputs == nil {
		// The commands see all the files, so what they leave is all that the job starts with.
		// Only their temporary files are dropped, so the job's own in /tmp are placed again.
		a.layers = nil
		files = slices.DeleteFunc(slices.Clone(files), func(file sandbox.File) bool { return !jobs.IsWithin(file.Path, wire.TempDir) })
		a.setup, _, err = a.config.Setups.Get(ctx, "", setupcache.Source{Save: func(_ time.Time, w io.Writer) error { return installer.install(ctx, w) }})
	} else {
		files, err = a.setUpCached(ctx, installer, files)
	}
	if err != nil {
		return nil, err
	}
	if a.setup.Layer != "" {
		a.mounted = append(slices.Clip(a.mounted), a.setup.Layer)
	} else {
		a.changes = append(slices.Clip(a.changes), a.setup.Changes)
	}
	return files, nil
}

// setUpCached finds or makes the set-up's entry in the cache, and sets the modification times of the job's layers and files.
func (a *attempt) setUpCached(ctx context.Context, installer *stage, files []sandbox.File) ([]sandbox.File, error) {
	limit := a.job.Limits.SetupSeconds
	reading, cancel := context.WithTimeoutCause(ctx, max(limit.Duration(), minInputsTime),
		endWith(jobs.StatusSetupError, "Finding the files of setup.inputs took more than %g s (limits.setup_seconds).", limit))
	defer cancel()
	inputs, err := readInputs(reading, installer.layers, a.job.Setup.Inputs)
	if err != nil {
		return nil, err
	}
	source := setupcache.Source{Save: func(began time.Time, w io.Writer) error {
		for i, whole := range installer.layers {
			installer.layers[i].tree = inputs.only(whole.tree, began)
		}
		return installer.install(ctx, w)
	}}
	if a.mountsLayers() {
		source.ToLayer = func(file *os.File, changes io.Reader) (bool, error) {
			return writeLayer(ctx, file, changes, installer.spec)
		}
	}
	var cached bool
	a.setup, cached, err = installer.cachedSetup(ctx, installer.cacheKey(inputs), source)
	if err != nil {
		return nil, err
	}
	if cached {
		a.audit(jobs.AuditSetupCached, map[string]any{"commands": len(a.job.Setup.Commands)})
	}
	for i, whole := range a.layers {
		a.layers[i].tree = inputs.over(a.setup, whole.tree)
	}
	for i, file := range files {
		files[i].ModTime = inputs.timeFor(a.setup, file.Path, file.ModTime)
	}
	return files, nil
}

// newInstaller returns the stage for the set-up commands. It has the set-up's network and secrets, and not the job's.
func (a *attempt) newInstaller(ctx context.Context, image sandbox.Image, files []sandbox.File) (*stage, error) {
	setup, job := a.job.Setup, *a.job
	job.Code, job.Tests, job.EntryPoint, job.Secrets = nil, nil, "", setup.Secrets
	if setup.Env != nil {
		job.Env = setup.Env
	}
	values, err := a.scopeFor(ctx, &job)
	if err != nil {
		return nil, err
	}
	spec := specFor(&job, image)
	spec.MemoryBytes, spec.Pids = max(spec.MemoryBytes, job.Limits.CompileMemoryMB.Bytes()), max(spec.Pids, compilePids)
	installer, err := a.newStage(purposeSetup, &job, spec, values, nil, nil)
	if err != nil {
		return nil, err
	}
	installer.changes = a.changes
	installer.layers = append(slices.Clone(a.layers), layer{installer.dir, sandbox.TreeOf(files)})
	return installer, installer.connect(setup.Network)
}

// install runs the commands in one sandbox, and saves what they leave.
func (s *stage) install(ctx context.Context, changes io.Writer) error {
	if err := s.prepare(ctx); err != nil {
		return asJobFault(err)
	}
	if err := s.runSetupCommands(ctx); err != nil {
		return s.blameRoot(err)
	}
	return s.blameRoot(s.saveChanges(ctx, changes))
}

func (s *stage) runSetupCommands(ctx context.Context) error {
	var output []byte
	outcome := &s.attempt.run.Outcome
	defer func() { outcome.SetupOutput = jobs.AsText(output) }()
	follow, flush := s.secrets.maskLive(math.MaxInt, func(_ sandbox.Stream, data []byte) {
		output = append(output, data...)
		if len(output) > 2*keptSetupOutputBytes {
			output = slices.Clone(output[len(output)-keptSetupOutputBytes:])
			outcome.Truncated = true
		}
	})
	defer flush(false)

	limits := s.job.Limits
	timeLeft := limits.SetupSeconds.Duration()
	for i, argv := range s.job.Setup.Commands {
		result, err := s.runPrepared(ctx, sandbox.Command{
			Argv: argv, Follow: follow, OutputBytes: setupOutputBytes,
			Wall: timeLeft, CPU: (limits.SetupSeconds * limits.CPUs).Duration(),
		})
		timeLeft -= result.Wall
		switch {
		case err != nil:
			return err
		case result.Limit == wire.LimitWall || result.Limit == wire.LimitCPU:
			return endWith(jobs.StatusSetupError, "The set-up took more than %g s (limits.setup_seconds).", limits.SetupSeconds)
		case !result.Succeeded():
			limits.MemoryMB, limits.OutputBytes = jobs.Count(s.spec.MemoryBytes>>20), setupOutputBytes
			return endWith(jobs.StatusSetupError, "Set-up command %d failed; see setup_output. %s", i+1, describe(result, limits).Message)
		}
	}
	s.denial = "" // The set-up succeeded, so a denial during it explains nothing about the job.
	return nil
}
