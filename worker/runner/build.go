package runner

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

func specFor(job *jobs.Job, image sandbox.Image) sandbox.Spec {
	spec := sandbox.Spec{
		Image:       image,
		MemoryBytes: job.Limits.MemoryMB.Bytes(),
		CPUs:        float64(job.Limits.CPUs),
		Pids:        int(job.Limits.Pids),
		DiskBytes:   job.Limits.DiskMB.Bytes(),
		Disk:        job.HasDisk(),
		Root:        job.NeedsRoot(),
		GPUs:        job.GPUs,
	}
	if !spec.Disk {
		spec.Writable = job.Writable
	}
	return spec
}

// programCode is a job's code as its language lays it out.
type programCode struct {
	job    *jobs.Job
	values scope
	recipe jobs.Recipe
	// sources are the files that the recipe made of the code, and files are the job's own.
	sources, files []sandbox.File
}

// build makes the stage on which job's program runs, and compiles the program if its language needs that.
// job is the attempt's own or its checker's. The compiler's messages go to compileOutput.
func (a *attempt) build(ctx context.Context, job *jobs.Job, image sandbox.Image, files []sandbox.File, compileOutput *string) (*stage, error) {
	values, err := a.scopeFor(ctx, job)
	if err != nil {
		return nil, err
	}
	var recipe jobs.Recipe
	if job.Code != nil {
		recipe = a.sandboxes.recipe(job, values.language)
	}
	program, err := a.newStage(purposeRun, job, specFor(job, image), values, recipe.Sources, recipe.Run)
	if err != nil {
		return nil, err
	}
	sources := program.files
	program.files, program.args, program.proof = slices.Concat(files, sources), job.Args, []byte(values.Proof)
	if job.Command != nil {
		program.argv = job.Command
	} else {
		program.outOfMemory = values.language.OutOfMemory
	}
	program.planKernel(job, values.language)
	if job.Code == nil {
		return program, nil
	}

	if job.CaseProcess == jobs.CaseProcessShared {
		if err := program.planSharedProcess(values, recipe); err != nil {
			return nil, err
		}
	}

	err = a.sandboxes.adapt(program, programCode{job: job, values: values, recipe: recipe, sources: sources, files: files})
	if err != nil || len(recipe.Compile) == 0 {
		return program, err
	}
	outputs, err := a.compile(ctx, job, program, values, recipe, compileOutput)
	program.files = append(program.files, outputs...)
	return program, err
}

func (a *attempt) scopeFor(ctx context.Context, job *jobs.Job) (scope, error) {
	values := scope{EntryPoint: job.EntryPoint, Reply: wire.ReplyPath, language: &jobs.Language{}}
	if job.Language != "" {
		var err error
		values.language, err = a.config.Languages.Find(job.Language)
		if err != nil {
			return scope{}, fmt.Errorf("this worker lacks the job's language: %w", err)
		}
	}
	code, err := a.bytesOf(ctx, job.Code)
	if err != nil {
		return scope{}, err
	}
	tests, err := a.bytesOf(ctx, job.Tests)
	values.Code, values.Tests = string(code), string(tests)
	switch {
	case job.Tests == nil:
	case a.task.Batch != "" && len(values.language.RecipeFor(job).Compile) > 0:
		values.Proof = a.compiles.proofFor(a.task.Batch, code, tests)
	default:
		values.Proof = rand.Text()
	}
	return values, err
}

// newStage makes a stage for a sandbox of spec. sources and argv are templates of the job's language.
func (a *attempt) newStage(purpose purpose, job *jobs.Job, spec sandbox.Spec, values scope, sources map[string]string, argv []string) (*stage, error) {
	spec.Workload = workloadFor(job, purpose)
	limited := values.limitedTo(spec)
	texts, err := limited.expandMap(sources)
	if err != nil {
		return nil, fmt.Errorf("language definition: %w", err)
	}
	env, err := limited.expandMap(values.language.Env)
	if err != nil {
		return nil, fmt.Errorf("language definition: %w", err)
	}
	argv, err = limited.expandList(argv)
	if err != nil {
		return nil, fmt.Errorf("language definition: %w", err)
	}
	s := &stage{
		attempt: a, purpose: purpose, spec: spec, argv: argv,
		dir:     workdirOf(job),
		user:    sandboxUser(job),
		env:     baseEnvironment(spec).with(env),
		support: limited.supportFiles(),
	}
	s.limitNode(job, env)
	s.keepGitIndexValid(job)
	s.env = s.env.with(job.Env, job.Secrets)
	if job == a.job {
		s.spec.Layers, s.changes, s.layers = a.mounted, a.changes, a.layers
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		s.files = append(s.files, sandbox.File{Path: name, Mode: 0o644, Data: []byte(texts[name])})
	}
	a.stages = append(a.stages, s)
	return s, nil
}
