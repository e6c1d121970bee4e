package jobs

import (
	"cmp"
	"reflect"
	"slices"
)

// A held sandbox is a job with no program of its own. Its steps are jobs that run in it.

const (
	defaultIdleSeconds = 300
	defaultLifeSeconds = 3600
)

// Held says whether a resolved job is a held sandbox.
func (j *Job) Held() bool { return j.IdleSeconds > 0 }

// The fields that only a step may have, and those that only its sandbox may.
var (
	stepFields = []string{
		"code", "command", "stdin", "args", "expected_stdout", "tests", "cases", "fail_fast", "case_process", "entry_point",
		"compare", "ignore_case", "tolerance", "tolerance_kind", "checker", "interactor", "groups", "junit", "must_pass", "collect", "file", "shell",
	}
	sandboxFields = []string{"snapshot", "writable", "setup", "network", "isolation", "gpus", "priority", "webhook", "idle_seconds"}
)

// ResolveSandbox is like Resolve, for a held sandbox. The job's limits.total_seconds is the longest that the
// sandbox stays open.
func (r Rules) ResolveSandbox(job Job) (Job, error) {
	if field := firstGiven(&job, stepFields); field != "" {
		return Job{}, fieldError(field, "belongs to a step; open the sandbox without it, and send it to exec")
	}
	r.Maximums.TotalSeconds = r.MaxSandboxSeconds()
	job.Limits.TotalSeconds = cmp.Or(job.Limits.TotalSeconds, min(defaultLifeSeconds, r.Maximums.TotalSeconds))
	if job.IdleSeconds > job.Limits.TotalSeconds {
		return Job{}, fieldError("idle_seconds", "is above the sandbox's longest life of %s s; raise limits.total_seconds", plain(float64(job.Limits.TotalSeconds)))
	}
	idle := cmp.Or(job.IdleSeconds, defaultIdleSeconds)
	job.IdleSeconds = 0
	job, err := r.resolveWithoutProgram(job)
	job.IdleSeconds = idle
	return job, err
}

// ResolveStep is Resolve for a step of a resolved sandbox. A step that only places
// or collects files needs no program. The worker adds the sandbox's env, secrets and network.
func (r Rules) ResolveStep(sandbox, step Job) (Job, error) {
	const fixed = "is fixed when the sandbox is opened; leave it out of the step"
	if field := firstGiven(&step, sandboxFields); field != "" {
		return Job{}, fieldError(field, fixed)
	}
	if field := firstGiven(&step, []string{"checker", "interactor"}); field != "" {
		return Job{}, fieldError(field, "needs a sandbox of its own, so a step cannot have one; run it as a job")
	}
	if step.CaseProcess == CaseProcessShared {
		return Job{}, fieldError("case_process", "cannot be shared in a step, since a case that fails there needs a new sandbox; run it as a job")
	}
	if field := firstChanged(&sandbox, &step); field != "" {
		return Job{}, fieldError(field, fixed)
	}
	user, err := sandbox.StepUser(step.User)
	if err != nil {
		return Job{}, err
	}
	inherited := sandbox.Limits
	inherited.TotalSeconds, inherited.CompileMemoryMB = 0, 0
	if step.Limits.WallSeconds != 0 {
		inherited.CPUSeconds = 0 // It follows the step's own wall_seconds.
	}
	step.Image, step.User, step.Limits = sandbox.Image, user, step.Limits.Over(inherited)
	step.Language, step.Workdir = cmp.Or(step.Language, sandbox.Language), cmp.Or(step.Workdir, sandbox.Workdir)
	step.Output, step.Writable = cmp.Or(step.Output, sandbox.Output), sandbox.Writable

	resolve := r.Resolve
	if movesFiles := len(step.Files)+len(step.Collect) > 0 || step.Archive != nil || step.Overlay != nil; movesFiles && !step.Runs() && !step.Judged() {
		resolve = r.resolveWithoutProgram
	}
	if step.Shell != "" {
		resolve = r.resolveShellStep
	}
	if step.File != nil {
		resolve = r.resolveFileStep
	}
	step, err = resolve(step)
	step.Isolation, step.Limits.CompileMemoryMB = sandbox.Isolation, step.Limits.MemoryMB
	return step, err
}

// resolveFileStep resolves a step that reads or writes one file, and does nothing else.
func (r Rules) resolveFileStep(step Job) (Job, error) {
	file := step.File
	step.File = nil
	if field := firstGiven(&step, append([]string{"files", "archive", "overlay", "remove"}, stepFields...)); field != "" {
		return Job{}, fieldError(field, "cannot go with file; send it in a step of its own")
	}
	if err := file.check(); err != nil {
		return Job{}, err
	}
	step, err := r.resolveWithoutProgram(step)
	step.File = file
	return step, err
}

// resolveShellStep resolves a step that has shell, by the rules for the same text as a command.
func (r Rules) resolveShellStep(step Job) (Job, error) {
	if field := firstGiven(&step, []string{"code", "command"}); field != "" {
		return Job{}, fieldError(field, "cannot go with shell; give one")
	}
	text := step.Shell
	if err := checkArgument(text); err != nil {
		return Job{}, Within("shell", err)
	}
	step.Shell, step.Command = "", []string{"bash", "-c", text}
	step, err := r.Resolve(step)
	step.Shell = text
	return step, err
}

// Runs says whether the job has a program.
func (j *Job) Runs() bool { return j.Code != nil || j.Command != nil }

// resolveWithoutProgram resolves a job that has no program, by the rules for a job with a command.
func (r Rules) resolveWithoutProgram(job Job) (Job, error) {
	job.Command = []string{"true"}
	job, err := r.Resolve(job)
	job.Command = nil
	return job, err
}

// firstChanged returns the first field in which the step asks for another shape than its sandbox has.
func firstChanged(sandbox, step *Job) string {
	switch {
	case !sameImage(step.Image, sandbox.Image):
		return "image"
	case differs(step.Limits.CPUs, sandbox.Limits.CPUs):
		return "limits.cpus"
	case differs(step.Limits.MemoryMB, sandbox.Limits.MemoryMB):
		return "limits.memory_mb"
	case differs(step.Limits.DiskMB, sandbox.Limits.DiskMB):
		return "limits.disk_mb"
	case differs(step.Limits.Pids, sandbox.Limits.Pids):
		return "limits.pids"
	case step.Limits.CompileMemoryMB != 0:
		return "limits.compile_memory_mb"
	}
	return ""
}

// differs reports whether requested is set, and is not actual.
func differs[T comparable](requested, actual T) bool {
	var unset T
	return requested != unset && requested != actual
}

// firstGiven returns the first of the named fields that the job sets.
func firstGiven(job *Job, names []string) string {
	for field, value := range reflect.ValueOf(job).Elem().Fields() {
		if name := jsonName(field); slices.Contains(names, name) && !value.IsZero() {
			return name
		}
	}
	return ""
}
