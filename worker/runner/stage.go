package runner

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/wire"
)

// purpose says in the audit log what a sandbox was for.
type purpose string

const (
	purposeRun     purpose = "run"
	purposeCompile purpose = "compile"
	purposeSetup   purpose = "setup"
	purposeCheck   purpose = "check"
	purposeBuild   purpose = "build"
)

// stage is one program of an attempt, with its files and the sandbox that it runs in.
// The set-up, the compiler, the job's own program and the checker each have a stage.
type stage struct {
	*attempt
	purpose purpose
	spec    sandbox.Spec
	dir     string
	// user is as package sandbox names it.
	user string
	// argv starts the program, and args are the job's arguments to it.
	argv, args []string
	// sharedArgv takes the place of argv if the cases share a process.
	sharedArgv []string
	env        environment
	changes    []savedChanges
	layers     []layer
	files      []sandbox.File
	support    []sandbox.File
	// proof is the random text that the job's tests reply when they reach their end. It is empty without tests.
	proof []byte
	// outOfMemory, if set, matches what the language's runtime prints when its heap is full.
	outOfMemory *regexp.Regexp
	// warm, if set, describes a paused interpreter that can stand in for a new process.
	warm  *sandbox.Warm
	proxy *egress.Proxy // It is nil without a network.
	// repeats says that the program will run several times.
	repeats bool
	// interpreter is the command that reaches a held sandbox's persistent interpreter, if the code runs in one.
	interpreter []string

	// inKernel says that the program is code in a Jupyter kernel, which replies with its displays.
	inKernel bool

	box *sandbox.Sandbox
	// used says that the sandbox has run the program, and forked that it did so by forking a paused interpreter.
	used, forked bool
}

// prepare gives the stage a sandbox that has its files.
func (s *stage) prepare(ctx context.Context) error {
	began := time.Now()
	err := s.sandboxes.prepare(ctx, s)
	s.startTime += time.Since(began)
	return err
}

// run runs the program once. command gives the limits and the input, and its Argv is appended to the stage's.
func (s *stage) run(ctx context.Context, command sandbox.Command) (sandbox.Result, error) {
	if err := s.prepare(ctx); err != nil {
		return sandbox.Result{}, asJobFault(err)
	}
	return s.runPrepared(ctx, command)
}

// runPrepared is like run, but it uses the sandbox as it is.
func (s *stage) runPrepared(ctx context.Context, command sandbox.Command) (sandbox.Result, error) {
	return s.sandboxes.run(ctx, s, s.complete(command))
}

// complete makes command a run of the stage's program, and counts the sandbox as used.
func (s *stage) complete(command sandbox.Command) sandbox.Command {
	if s.warm != nil && s.box.Warm() && len(command.Argv) == 0 {
		command.Start = wire.StartResume
		if s.repeats {
			command.Start = wire.StartFork
		}
	}
	command.Argv, command.Env, command.Dir = slices.Concat(s.argv, s.args, command.Argv), s.env.list(), s.dir
	s.used, s.forked = true, command.Start == wire.StartFork
	return command
}

// runAudited runs a complete command, and records it, its connections and any kill in the audit log.
func (s *stage) runAudited(ctx context.Context, command sandbox.Command) (sandbox.Result, error) {
	s.auditCommand(s.purpose, s.user, command)
	if s.proxy != nil {
		defer s.auditEgress()
	}
	// A held sandbox has its proxy all the time.
	if s.proxy != nil && !s.box.Spec().LongLived {
		command.Proxy = s.proxy.Serve
	}
	result, err := s.box.Run(ctx, command)
	s.auditKill(s.purpose, result, err)
	return result, err
}

func (s *stage) discard() { s.sandboxes.discard(s) }

// hasOwnWorkdir says whether the stage runs in a directory that kiln may have to make.
func (s *stage) hasOwnWorkdir() bool { return s.dir != jobs.DefaultWorkdir && s.job.CanWrite(s.dir) }

// asJobFault turns a failure to place or read files into a status, if the job caused it. It returns other errors unchanged.
func asJobFault(err error) error {
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok && strings.HasPrefix(refused.Reason, wire.WritableRefusal) {
		return endWith(jobs.StatusSetupError, "The sandbox cannot have the %s.", refused.Reason)
	}
	if errors.Is(err, sandbox.ErrOutOfMemory) {
		return endWith(jobs.StatusMemoryLimit, "The job's files alone take more than its memory (limits.memory_mb).")
	}
	return err
}
