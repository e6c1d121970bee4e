package runner

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync/atomic"

	"example.com/kiln/internal/mask"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// heldSandbox is the one sandbox that all steps of a session share. Nothing is undone
// between steps, and the session ends if the sandbox is lost. It is a sandboxProvider.
type heldSandbox struct {
	// base is the stage that Session.Open prepared. It owns the sandbox and the proxy.
	base *stage
	live *sandbox.Live
	// current is base's sandbox, for other goroutines to read. Resuming replaces it.
	current atomic.Pointer[sandbox.Sandbox]
	// checkpoint is the directory that the sandbox is saved in while it is paused, and otherwise empty.
	checkpoint string
	// support has the support files that the sandbox has already, by path.
	support map[string][]byte
	// id tells the shell's state of this sandbox from one that a snapshot brought.
	id string
	// shellSettings belong to the latest shell step.
	shellSettings []string
	// lost says why the sandbox died, once it has.
	lost error
	// secrets has those of the sandbox and of every step so far, since one may linger in a file or a variable.
	secrets secrets
	// masks is the set of those secrets, for other goroutines to read.
	masks atomic.Pointer[mask.Set]
	// interpreters says which languages have a persistent interpreter with variables in it.
	interpreters map[string]bool
	// harness lists the files to remove when the current step ends.
	harness []string
}

// maxHeldSecretBytes bounds the secrets that a held sandbox gathers from its steps.
const maxHeldSecretBytes = 1 << 20

func newHeldSandbox(base *stage) *heldSandbox {
	h := &heldSandbox{id: rand.Text(), base: base, secrets: base.secrets, interpreters: map[string]bool{}, support: map[string][]byte{}}
	h.masks.Store(h.secrets.set)
	return h
}

// openLive opens the way to the sandbox's processes, and gives them all its proxy, during steps and between them.
func (h *heldSandbox) openLive(ctx context.Context) (err error) {
	var proxy sandbox.Proxy
	if h.base.proxy != nil {
		proxy = h.base.proxy.Serve
	}
	h.current.Store(h.base.box)
	h.live, err = h.base.box.OpenLive(ctx, proxy)
	return err
}

// auditBackground adds the connections that were made since the last step to the sandbox's own events.
func (h *heldSandbox) auditBackground() {
	if h.base.proxy != nil {
		h.base.secrets = h.secrets
		h.base.auditEgress()
		h.base.denial = "" // It explains nothing about how the sandbox ends.
	}
}

func (h *heldSandbox) runStep(ctx context.Context, task Task) (Run, error) {
	all := h.secrets.with(&task.Job)
	step := h.base.newAttempt(task, h, all)
	if all.size() > maxHeldSecretBytes {
		step.judged, step.secrets = step.job.Judged(), secrets{}
		return step.finish(endWith(jobs.StatusSetupError, "The secrets of a sandbox and all its steps may have %d MiB together.", maxHeldSecretBytes>>20))
	}
	h.secrets = all
	h.masks.Store(all.set)
	job, opener := step.job, h.base.job
	if job.Shell != "" {
		h.shellSettings = h.settingsForShell(job)
	}
	job.Env = environment{}.with(opener.Env, opener.Secrets, job.Env, job.Secrets)
	job.Secrets, job.Network = nil, opener.Network

	var err error
	switch {
	case task.TakeSnapshot != nil:
		err = h.runSnapshotStep(ctx, step)
	case job.File != nil:
		err = h.runFileStep(ctx, step)
	default:
		err = step.execute(ctx)
	}
	run, err := step.finish(err)
	if err != nil && h.died(ctx) {
		h.lost = err
	}
	h.removeHarness(ctx)
	if h.lost == nil && h.died(ctx) {
		h.noteLoss(run.Outcome.Status == jobs.StatusMemoryLimit)
	}
	if h.lost != nil {
		run.Outcome.Message = joinSentences(run.Outcome.Message, "The sandbox is gone, with its files and variables.")
	}
	return run, err
}

// died says whether the sandbox is gone for another reason than the end of ctx, which destroys it too.
func (h *heldSandbox) died(ctx context.Context) bool { return ctx.Err() == nil && !h.base.box.Alive() }

func (h *heldSandbox) noteLoss(outOfMemory bool) {
	if outOfMemory {
		h.lost = endWith(jobs.StatusMemoryLimit, "The sandbox used more than %d MB of memory (limits.memory_mb).", h.base.job.Limits.MemoryMB)
		return
	}
	h.lost = endWith(jobs.StatusSandboxCrash, "The sandbox died.")
}

// explainLoss replaces sandbox.ErrLost with the status that the session ends in. It returns other errors unchanged.
func (h *heldSandbox) explainLoss(err error) error {
	if !errors.Is(err, sandbox.ErrLost) {
		return err
	}
	h.noteLoss(errors.Is(err, sandbox.ErrOutOfMemory))
	return h.lost
}

func (h *heldSandbox) image(context.Context, *attempt) (sandbox.Image, error) {
	return h.base.spec.Image, nil
}

func (h *heldSandbox) recipe(job *jobs.Job, language *jobs.Language) jobs.Recipe {
	if h.usesInterpreter(job, language) {
		return jobs.Recipe{Run: language.Session}
	}
	return language.RecipeFor(job)
}

func (h *heldSandbox) adapt(program *stage, code programCode) error {
	if h.usesInterpreter(code.job, code.values.language) {
		return program.sendToInterpreter(code.values.Code)
	}
	return h.noteHarness(program, code)
}

// prepare adds the stage's files to those that the sandbox has already.
func (h *heldSandbox) prepare(ctx context.Context, s *stage) error {
	if h.lost != nil || s.box != nil {
		return h.lost
	}
	s.box, s.repeats = h.base.box, false
	if s.job.Shell != "" {
		s.sendToShell(h.shellSettings)
	}
	if err := h.placeSupport(ctx, s.support); err != nil {
		return h.explainLoss(err)
	}
	if err := setUser(ctx, s.box, s.user); err != nil {
		return h.explainLoss(err)
	}
	return h.explainLoss(s.placeStepFiles(ctx))
}

// placeSupport places those of the files that no earlier step has. Where root could have removed them, it places them all.
func (h *heldSandbox) placeSupport(ctx context.Context, files []sandbox.File) error {
	missing := slices.DeleteFunc(slices.Clone(files), func(file sandbox.File) bool {
		placed, ok := h.support[file.Path]
		return ok && !h.base.spec.Root && bytes.Equal(placed, file.Data)
	})
	for _, file := range missing {
		delete(h.support, file.Path)
	}
	if err := h.base.box.Put(ctx, wire.SupportDir, missing); err != nil {
		return err
	}
	for _, file := range missing {
		if file.Path != interpreterCodeFile {
			h.support[file.Path] = file.Data
		}
	}
	return nil
}

func errStepCancelled() error { return endWith(jobs.StatusCancelled, "The step was cancelled.") }

func (h *heldSandbox) run(ctx context.Context, s *stage, command sandbox.Command) (sandbox.Result, error) {
	s.proxy = h.base.proxy // The network's limits apply to all steps together.
	select {
	case <-s.task.Interrupt:
		return sandbox.Result{}, errStepCancelled()
	default:
	}
	command.KeepOthers, command.Interrupt = true, s.task.Interrupt
	command.Delegates = s.interpreter != nil
	result, err := s.runAudited(ctx, command)
	if err != nil {
		return result, h.explainLoss(err)
	}
	if s.interpreter != nil {
		h.noteVariables(ctx, s, result)
	}
	if !s.box.Alive() {
		h.noteLoss(result.Limit == wire.LimitMemory)
	}
	if result.Limit == wire.LimitInterrupted {
		return result, errStepCancelled()
	}
	return result, nil
}

// discard keeps the sandbox, which Session.Close destroys.
func (*heldSandbox) discard(*stage) {}
