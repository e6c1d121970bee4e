package runner

import (
	"cmp"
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
	return sandbox.Spec{
		Image:       image,
		MemoryBytes: job.Limits.MemoryMB.Bytes(),
		CPUs:        float64(job.Limits.CPUs),
		Pids:        int(job.Limits.Pids),
		DiskBytes:   job.Limits.DiskMB.Bytes(),
		Writable:    job.Writable,
		GPUs:        job.GPUs,
	}
}

// build makes the stage on which job's program runs, compiling it if it must.
// job is the attempt's own or its checker's. What a compiler says goes to compileOutput.
func (a *attempt) build(ctx context.Context, job *jobs.Job, image sandbox.Image, files []sandbox.File, compileOutput *string) (*stage, error) {
	values, err := a.scopeFor(ctx, job)
	if err != nil {
		return nil, err
	}
	var recipe jobs.Recipe
	inSession := a.usesSession(job, values.language)
	if inSession {
		recipe.Run = values.language.Session
	} else if job.Code != nil {
		recipe = values.language.RecipeFor(job)
	}
	program, err := a.newStage(purposeRun, job, specFor(job, image), values, recipe.Sources, recipe.Run)
	if err != nil {
		return nil, err
	}
	sources := program.files
	program.files, program.proof = slices.Concat(files, sources), []byte(values.Proof)
	if job.Command != nil {
		program.argv = job.Command
	} else {
		program.outOfMemory = values.language.OutOfMemory
	}
	if inSession {
		if err := program.enterSession(values.Code); err != nil {
			return nil, err
		}
	}
	program.argv = slices.Concat(program.argv, job.Args)
	if a.holder != nil {
		if err := program.noteScaffolding(values, sources); err != nil {
			return nil, err
		}
	}

	if len(recipe.Compile) > 0 {
		outputs, err := a.compile(ctx, job, program, values, recipe, compileOutput)
		program.files = append(program.files, outputs...)
		return program, err
	}
	if job.Code != nil && a.holder == nil {
		err = program.planWarmStart(job, values, sources, files)
	}
	return program, err
}

func (a *attempt) scopeFor(ctx context.Context, job *jobs.Job) (scope, error) {
	values := scope{EntryPoint: job.EntryPoint, Reply: wire.ReplyPath, language: &jobs.Language{}}
	if job.Language != "" {
		var err error
		if values.language, err = a.config.Languages.Find(job.Language); err != nil {
			return scope{}, fmt.Errorf("this worker lacks the job's language: %w", err)
		}
	}
	code, err := a.bytesOf(ctx, job.Code)
	if err != nil {
		return scope{}, err
	}
	tests, err := a.bytesOf(ctx, job.Tests)
	values.Code, values.Tests = string(code), string(tests)
	if job.Tests != nil {
		values.Proof = rand.Text()
	}
	return values, err
}

// newStage expands a language's templates for a sandbox of spec.
func (a *attempt) newStage(purpose purpose, job *jobs.Job, spec sandbox.Spec, values scope, sources map[string]string, argv []string) (*stage, error) {
	limited := values.limitedTo(spec)
	texts, sourcesErr := limited.expandMap(sources)
	env, envErr := limited.expandMap(values.language.Env)
	argv, argvErr := limited.expandList(argv)
	if err := cmp.Or(sourcesErr, envErr, argvErr); err != nil {
		return nil, fmt.Errorf("language definition: %w", err)
	}
	s := &stage{
		attempt: a, purpose: purpose, spec: spec, argv: argv,
		dir:     workdirOf(job),
		env:     baseEnvironment(spec).with(env, job.Env, job.Secrets),
		support: limited.supportFiles(),
	}
	if job == a.job {
		s.layers = a.layers
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		s.files = append(s.files, sandbox.File{Path: name, Mode: 0o644, Data: []byte(texts[name])})
	}
	a.stages = append(a.stages, s)
	return s, nil
}
