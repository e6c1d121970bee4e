package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/accounts"
	"example.com/kiln/sandbox/wire"
)

// BuildSandboxes is what the build of an image gets from the runner: new sandboxes for its commands, the job's network, and the job's log.
// It serves one call at a time.
type BuildSandboxes struct {
	// base has no sandbox. It owns the proxy, whose limits apply to the whole build.
	base *stage
	log  []byte
}

// runBuild runs a job that builds an image.
func (a *attempt) runBuild(ctx context.Context) error {
	b := &BuildSandboxes{base: &stage{attempt: a, purpose: purposeBuild, env: environment{}}}
	if err := b.base.connect(a.job.Network); err != nil {
		return err
	}
	err := a.task.Build(ctx, b)
	a.run.Outcome.Status = jobs.StatusOK
	a.run.Outcome.SetOutput(b.log, nil)
	a.run.Outcome.Usage.WallMS = (a.clock.total - a.clock.left()).Milliseconds()
	return err
}

// SetImage names, in the job's result, the image that it has made.
func (b *BuildSandboxes) SetImage(name string) { b.base.attempt.run.Outcome.Image = name }

// Uncounted runs work that is no doing of the build's, such as a pull, outside its total_seconds.
func (b *BuildSandboxes) Uncounted(work func() error) error {
	resume := b.base.clock.pause()
	defer resume()
	return work()
}

// Bytes returns the bytes of one of the build's contents.
func (b *BuildSandboxes) Bytes(ctx context.Context, content jobs.Content) ([]byte, error) {
	return b.base.bytesOf(ctx, &content)
}

// Logf adds a line to the log.
func (b *BuildSandboxes) Logf(format string, args ...any) {
	if len(b.log) > 0 && b.log[len(b.log)-1] != '\n' {
		format = "\n" + format
	}
	b.write(sandbox.Stdout, fmt.Appendf(nil, format+"\n", args...))
}

// write adds to the log, up to limits.output_bytes.
func (b *BuildSandboxes) write(_ sandbox.Stream, data []byte) {
	a := b.base.attempt
	if room := int(a.job.Limits.OutputBytes) - len(b.log); len(data) > room {
		data, a.run.Outcome.Truncated = data[:room], true
	}
	b.log = append(b.log, data...)
	if a.task.Follow != nil && len(data) > 0 {
		a.task.Follow(sandbox.Stdout, data)
	}
}

// Get sends a GET as one of the build's commands could. The caller closes the answer's body.
func (b *BuildSandboxes) Get(ctx context.Context, url string) (*http.Response, error) {
	if b.base.proxy == nil {
		return nil, errors.New("the build has no network; the operator gives its tenant one with `kiln tenant update --network-allow`")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	defer b.base.auditEgress()
	return (&http.Client{Transport: &http.Transport{DialContext: b.base.proxy.Dial, DisableKeepAlives: true, DisableCompression: true}}).Do(request)
}

// BuildCommand is one RUN.
type BuildCommand struct {
	// Image has its real owners, and nothing of the job's user.
	Image sandbox.Image
	Argv  []string
	// Env is all that the command gets, but for the proxy's variables.
	Env  map[string]string
	Dir  string
	User wire.IDs
	// Script, if set, is placed at ScriptPath.
	Script []byte
}

// ScriptPath is where a BuildCommand finds its Script.
const ScriptPath = wire.SupportDir + "/script"

// Run runs a command in a new sandbox with root and a disk, and has save read what it changed, as Sandbox.SaveChanges writes that.
// If the command fails, the error is a Fault.
func (b *BuildSandboxes) Run(ctx context.Context, command BuildCommand, save func(changes io.Reader) error) error {
	a := b.base.attempt
	s := &stage{attempt: a, purpose: purposeBuild, spec: specFor(a.job, command.Image), dir: command.Dir, proxy: b.base.proxy}
	s.env, s.user, s.spec.Workload = b.base.env.with(command.Env), fmt.Sprint(command.User.UID), sandbox.WorkloadTools
	a.stages = append(a.stages, s)
	defer s.discard()
	// The pool would start a spare for an image that is used once.
	box, err := sandbox.Start(ctx, a.config.Backend, s.spec)
	if err != nil {
		return err
	}
	s.box = box
	s.auditSandbox(s.purpose, box, false)
	if command.Script != nil {
		err = box.Put(ctx, wire.SupportDir, []sandbox.File{{Path: path.Base(ScriptPath), Mode: 0o755, Data: command.Script}})
	}
	if err := errors.Join(err, box.SetUserIDs(ctx, command.User)); err != nil {
		return err
	}

	limits := a.job.Limits
	limits.OutputBytes = setupOutputBytes
	result, err := s.runPrepared(ctx, sandbox.Command{
		Argv: command.Argv, Follow: b.write, OutputBytes: setupOutputBytes, Wall: limits.WallSeconds.Duration(), CPU: limits.CPUSeconds.Duration(),
	})
	a.run.Outcome.Usage.CPUMS += result.CPU.Milliseconds()
	a.run.Outcome.Usage.PeakMemoryBytes = max(a.run.Outcome.Usage.PeakMemoryBytes, result.PeakMemoryBytes)
	if err != nil {
		return a.blameRoot(err)
	}
	if !result.Succeeded() {
		failed := describe(result, limits)
		a.run.Outcome.ExitCode, a.run.Outcome.Signal = failed.ExitCode, failed.Signal
		return endWith(failed.Status, "%s", failed.Message)
	}
	a.denial = ""
	return a.blameRoot(s.streamChanges(ctx, save))
}

// streamChanges leaves out the files that name the host, as Docker does.
func (s *stage) streamChanges(ctx context.Context, save func(io.Reader) error) error {
	without := slices.AppendSeq([]string{wire.ShmDir}, maps.Keys(accounts.HostFiles))
	reader, writer := io.Pipe()
	var saving errgroup.Group
	saving.Go(func() error {
		err := save(reader)
		_, _ = io.Copy(io.Discard, reader) // A tar's reader stops before its end.
		return err
	})
	err := s.box.SaveChanges(ctx, writer, without...)
	_ = writer.CloseWithError(err)
	saveErr := saving.Wait()
	if errors.Is(err, sandbox.ErrTooManyChanges) {
		return endWith(jobs.StatusSetupError, "What it wrote is more than %d MB (limits.disk_mb); a sparse file counts in full.", s.spec.DiskBytes>>20)
	}
	return cmp.Or(err, saveErr)
}

// Explain puts words before the message of a Fault. It returns other errors unchanged.
func Explain(err error, words string) error {
	if fault, ok := errors.AsType[*jobFault](err); ok {
		return endWith(fault.status, "%s %s", words, fault.message)
	}
	return err
}
