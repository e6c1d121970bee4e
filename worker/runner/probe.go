package runner

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/wire"
)

// Probe checks an image with each language that uses it: a program that is known
// to be good must pass, and one that is known to be bad must fail.
func (r *Runner) Probe(ctx context.Context, image string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(r.config.Slots, 1))
	probe := func(job jobs.Job, want jobs.Verdict) {
		job.Image, job.ExpectedStdout = image, jobs.Text("ok\n")
		// A busy host must not make a good image look unfit.
		job.Limits = jobs.Limits{WallSeconds: 300, CompileSeconds: 600}
		group.Go(func() error { return r.probe(ctx, job, want) })
	}

	known := false
	for _, language := range r.config.Languages.All() {
		if language.Image == image && language.Probe.Good != "" {
			known = true
			probe(jobs.Job{Language: language.Name, Code: jobs.Text(language.Probe.Good)}, jobs.VerdictPassed)
			probe(jobs.Job{Language: language.Name, Code: jobs.Text(language.Probe.Bad)}, jobs.VerdictFailed)
		}
	}
	if !known {
		// The image need not even have a shell, but the agent is always there.
		probe(jobs.Job{Command: []string{wire.AgentPath, "-probe"}}, jobs.VerdictPassed)
		probe(jobs.Job{Command: []string{wire.AgentPath}}, jobs.VerdictFailed)
	}
	return group.Wait()
}

func (r *Runner) probe(ctx context.Context, job jobs.Job, want jobs.Verdict) error {
	job, err := jobs.Rules{Languages: r.config.Languages}.Resolve(job)
	if err != nil {
		return err
	}
	run, err := r.Run(ctx, Task{Job: job})
	if err != nil {
		return fmt.Errorf("check image %s: %w", job.Image, err)
	}
	got := run.Outcome
	if got.Verdict != want || want == jobs.VerdictFailed && got.Status != jobs.StatusRuntimeError {
		return fmt.Errorf("image %s is unfit: a %s program that should have %s ended as %s: %s %.300q",
			job.Image, cmp.Or(job.Language, "static"), want, got.Status, got.Message, got.CompileOutput+got.Stderr)
	}
	return nil
}
