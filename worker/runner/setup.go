package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
	"example.com/kiln/worker/runner/setupcache"
)

const (
	// Installers are talkative. What is kept is the end, where the errors are.
	setupOutputBytes     = 64 << 20
	keptSetupOutputBytes = 256 << 10
	maxSetupFiles        = 500_000
)

// setUp makes what the set-up commands write the attempt's first layers, running
// them unless that is cached. It returns the files that are still to be placed.
func (a *attempt) setUp(ctx context.Context, image sandbox.Image, files []sandbox.File) ([]sandbox.File, error) {
	defer func(began time.Time, starting time.Duration) {
		a.settingUp, a.starting = time.Since(began), starting
	}(time.Now(), a.starting)

	installer, err := a.newInstaller(ctx, image, files)
	if err != nil {
		return nil, err
	}
	defer installer.discard()
	var key string
	if a.job.Setup.Inputs == nil {
		// The commands see all the files, so what they leave is all that the job starts with.
		a.layers, files = nil, nil
	} else if key, err = installer.cacheKey(); err != nil {
		return nil, err
	}

	var cached bool
	a.setup, cached, err = a.config.Setups.Get(ctx, key, func(writer *setupcache.Writer) error { return installer.install(ctx, writer) })
	if err != nil {
		return nil, err
	}
	if cached {
		a.audit(jobs.AuditSetupCached, map[string]any{"commands": len(a.job.Setup.Commands)})
	}
	var written []layer
	for _, dir := range installer.keptDirs() {
		written = append(written, layer{dir, a.setup.Tree(dir)})
	}
	a.layers = append(written, a.layers...)
	return files, nil
}

// newInstaller returns the stage for the set-up commands: their own network and secrets, and none of the job's.
func (a *attempt) newInstaller(ctx context.Context, image sandbox.Image, files []sandbox.File) (*stage, error) {
	setup, job := a.job.Setup, *a.job
	job.Code, job.Tests, job.EntryPoint, job.Secrets = nil, nil, "", setup.Secrets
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
	for _, whole := range append(slices.Clip(a.layers), layer{installer.dir, sandbox.TreeOf(files)}) {
		if setup.Inputs != nil {
			whole.tree = matching(whole.tree, setup.Inputs)
		}
		installer.layers = append(installer.layers, whole)
	}
	return installer, installer.connect(setup.Network)
}

// matching narrows a tree to what globs match. Times are dropped, since they are no part of the cache's key.
func matching(tree sandbox.Tree, globs []string) sandbox.Tree {
	return func(visit sandbox.Visitor) error {
		return tree(func(entry sandbox.Entry, content io.Reader) error {
			if !slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(path.Clean(glob), entry.Path) }) {
				return nil
			}
			entry.ModTime = time.Time{}
			return visit(entry, content)
		})
	}
}

// cacheKey hashes all that the commands can see.
func (s *stage) cacheKey() (string, error) {
	hash, setup := sha256.New(), s.job.Setup
	fmt.Fprintf(hash, "%q %q %q %q %q %q %d", s.task.Tenant, s.spec.Image.Digest, setup.Commands, s.env.list(), s.dir, s.spec.Writable, s.spec.GPUs)
	if setup.Network != nil {
		fmt.Fprintf(hash, " %q", setup.Network.Allow)
	}
	// Where a file came from does not count, nor does one that a later layer replaces.
	inputs := environment{}
	for _, layer := range s.layers {
		err := layer.tree(func(entry sandbox.Entry, content io.Reader) error {
			sum := sha256.New()
			_, err := io.Copy(sum, content)
			inputs[fmt.Sprintf("%q", entry.Path)] = fmt.Sprintf("%o %q %x", entry.Mode, entry.Link, sum.Sum(nil))
			return err
		})
		if err != nil {
			return "", err
		}
	}
	fmt.Fprintf(hash, " %q", inputs.list())
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// keptDirs lists the places whose contents pass from the set-up to the job: all that can be written but the temporary ones.
func (s *stage) keptDirs() []string {
	dirs := append([]string{wire.WorkDir, wire.HomeDir}, s.spec.Writable...)
	if jobs.IsWithin(s.dir, wire.TempDir) {
		dirs = append(dirs, s.dir)
	}
	return dirs
}

// install runs the commands in one sandbox, and saves what they leave.
func (s *stage) install(ctx context.Context, writer *setupcache.Writer) error {
	began := time.Now()
	if err := s.prepare(ctx); err != nil {
		return blame(err)
	}
	if err := s.runSetupCommands(ctx); err != nil {
		return err
	}
	for _, dir := range s.keptDirs() {
		// Hard links and holes come out whole, so they may pass the limit that the sandbox kept to.
		selection := sandbox.Selection{Dir: dir, Globs: []string{"**"}, Tree: true, MaxBytes: s.spec.DiskBytes, MaxFiles: maxSetupFiles}
		if slices.Contains(s.spec.Writable, dir) {
			selection.Since = began.Add(-time.Second)
		}
		truncated, err := s.box.GetTree(ctx, selection, writer.Visitor(dir))
		if err != nil {
			return blame(err)
		}
		if truncated {
			return endWith(jobs.StatusSetupError, "What the set-up left in %s cannot all be read, or is more than %d MB (limits.disk_mb).", dir, s.spec.DiskBytes>>20)
		}
	}
	return nil
}

func (s *stage) runSetupCommands(ctx context.Context) error {
	var output []byte
	outcome := &s.attempt.run.Outcome
	defer func() { outcome.SetupOutput = jobs.AsText(output) }()
	follow, flush := s.secrets.maskLive(func(_ sandbox.Stream, data []byte) {
		if output = append(output, data...); len(output) > 2*keptSetupOutputBytes {
			output, outcome.Truncated = slices.Clone(output[len(output)-keptSetupOutputBytes:]), true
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
		switch timeLeft -= result.Wall; {
		case err != nil:
			return err
		case result.Limit == wire.LimitWall || result.Limit == wire.LimitCPU:
			return endWith(jobs.StatusSetupError, "The set-up took more than %g s (limits.setup_seconds).", limits.SetupSeconds)
		case !result.Succeeded():
			limits.MemoryMB, limits.OutputBytes = jobs.Count(s.spec.MemoryBytes>>20), setupOutputBytes
			return endWith(jobs.StatusSetupError, "Set-up command %d failed; see setup_output. %s", i+1, describe(result, limits).Message)
		}
	}
	s.denial = "" // It did no harm.
	return nil
}
