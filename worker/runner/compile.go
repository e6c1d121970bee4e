package runner

import (
	"cmp"
	"context"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

const (
	// A compiler gets at least these limits, however low those of the program are.
	compilePids      = 256
	compileDiskBytes = 1 << 30
	// Warnings alone should not fail a build, so far more may be written than is kept.
	compileOutputBytes     = 16 << 20
	keptCompileOutputBytes = 256 << 10

	maxBuiltBytes = 256 << 20
	maxBuiltFiles = 10_000

	// compileWallPerCPU is a compiler's wall limit as a multiple of compile_seconds, which allows for a busy host.
	// It needs a wall limit because code can make it wait for ever, for example by including a pipe.
	compileWallPerCPU = 4
)

// compile builds the program in a sandbox of its own and returns what it made.
// The compiler's memory, caches and time thus never count against the program.
func (a *attempt) compile(ctx context.Context, job *jobs.Job, program *stage, values scope, recipe jobs.Recipe, output *string) ([]sandbox.File, error) {
	spec := program.spec
	spec.MemoryBytes, spec.GPUs = job.Limits.CompileMemoryMB.Bytes(), 0
	spec.Pids = max(spec.Pids, compilePids)
	if !spec.Disk { // Only disk_mb of the host's disk is reserved for the job.
		spec.DiskBytes = max(spec.DiskBytes, compileDiskBytes)
	}
	compiler, err := a.newStage(purposeCompile, job, spec, values, nil, recipe.Compile)
	if err != nil {
		return nil, err
	}
	defer compiler.discard()
	compiler.files = program.files
	if compiler.support == nil {
		compiler.support = program.support // The sources may include them.
	}

	key := compileKey(compiler, job)
	built, err := a.compiles.get(ctx, key, &a.clock, func() (compiled, error) { return compiler.runCompiler(ctx, job.Limits, recipe.Outputs) })
	*output = built.messages
	a.run.Outcome.Truncated = a.run.Outcome.Truncated || built.cut
	return built.files, cmp.Or(err, built.rejection)
}

// runCompiler runs the stage, and fetches the files that match outputs. With an error, it still returns the messages so far.
func (s *stage) runCompiler(ctx context.Context, limits jobs.Limits, outputs []string) (compiled, error) {
	if err := s.prepare(ctx); err != nil {
		return compiled{}, asJobFault(err)
	}
	resume := s.clock.pause()
	result, err := s.runPrepared(ctx, sandbox.Command{
		Wall: (limits.CompileSeconds * compileWallPerCPU).Duration(), CPU: (limits.CompileSeconds * limits.CPUs).Duration(), OutputBytes: compileOutputBytes,
	})
	resume()
	s.compileTime += result.Wall
	messages, cut := s.secrets.set.Apply(slices.Concat(result.Stdout, result.Stderr), result.Truncated, keptCompileOutputBytes)
	built := compiled{messages: jobs.AsText(messages), cut: cut}
	switch {
	case err != nil:
		return built, s.blameRoot(err)
	case !exited(result):
		return built, compileFailure(result, limits)
	case result.Code != 0:
		built.rejection = compileFailure(result, limits)
		return built, nil
	}

	files, truncated, err := s.box.Get(ctx, sandbox.Selection{Dir: s.dir, Globs: outputs, MaxBytes: maxBuiltBytes, MaxFiles: maxBuiltFiles})
	if truncated {
		return built, endWith(jobs.StatusCompileError, "The compiled program is larger than %d MB.", maxBuiltBytes>>20)
	}
	built.files = files
	return built, s.blameRoot(err)
}

func compileFailure(result sandbox.Result, limits jobs.Limits) error {
	switch {
	case result.StartError != "":
		return endWith(jobs.StatusCompileError, "The compiler could not be started: %s.", result.StartError)
	case result.Limit == wire.LimitWall, result.Limit == wire.LimitCPU:
		return endWith(jobs.StatusCompileTimeout, "Compiling took more than %g s (limits.compile_seconds).", limits.CompileSeconds)
	case result.Limit == wire.LimitMemory:
		return endWith(jobs.StatusCompileError, "Compiling took more than %d MB of memory (limits.compile_memory_mb).", limits.CompileMemoryMB)
	case result.Crashed:
		return endWith(jobs.StatusSandboxCrash, "The sandbox died while the code was being compiled.")
	default:
		return endWith(jobs.StatusCompileError, "The code did not compile; see compile_output.")
	}
}
