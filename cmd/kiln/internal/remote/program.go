package remote

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
)

// Program is one source file to run, as `kiln exec` takes it.
type Program struct {
	Path string
	Args []string
	// Env has NAME=value settings.
	Env []string
	// Job has the job's other fields. Without a language, the ending of Path picks one.
	Job jobs.Job
}

// RunProgram runs a program with this process's stdin, and shows its output as it comes. Its error has the program's exit code.
func (t *Target) RunProgram(ctx context.Context, program Program) error {
	job, err := program.readJob(ctx, t.term)
	if err != nil {
		return err
	}
	return t.With(ctx, func(ctx context.Context, kiln *client.Client) error {
		if job.Language == "" {
			job.Language, err = languageOf(ctx, kiln, program.Path)
			if err != nil {
				return err
			}
		}
		if _, set := job.Env["PYTHONUNBUFFERED"]; !set && strings.HasPrefix(strings.ToLower(job.Language), "py") {
			job.Env["PYTHONUNBUFFERED"] = "1" // Python buffers what it writes to a pipe, which would delay the live output.
		}
		result, err := RunJob(ctx, t.term, kiln, job, true)
		if err != nil {
			return err
		}
		return exit.LikeProgram(&result)
	})
}

func (p Program) readJob(ctx context.Context, terminal *term.Terminal) (job jobs.Job, err error) {
	job = p.Job
	job.Name, job.Args = jobs.AsText([]byte(filepath.Base(p.Path))), p.Args
	for _, text := range slices.Concat(p.Args, p.Env) {
		if jobs.AsText([]byte(text)) != text {
			return job, exit.BadInput(fmt.Errorf("%q is not UTF-8 text; pass such bytes on stdin", text))
		}
	}
	job.Env, err = cliflag.ParseEnv(p.Env)
	if err != nil {
		return job, exit.BadInput(err)
	}
	job.Code, err = terminal.ReadContent(ctx, p.Path)
	if err != nil || terminal.StdinIsTerminal() {
		return job, err
	}
	job.Stdin, err = terminal.ReadContent(ctx, "-")
	return job, err
}

func languageOf(ctx context.Context, kiln *client.Client, path string) (string, error) {
	languages, err := kiln.Languages(ctx)
	if err != nil {
		return "", err
	}
	var known []string
	for _, language := range languages {
		if slices.Contains(language.Extensions, strings.ToLower(filepath.Ext(path))) {
			return language.Name, nil
		}
		known = append(known, language.Extensions...)
	}
	return "", exit.BadInput(fmt.Errorf("%s does not end in one of %s; name its language with --language", path, strings.Join(known, " ")))
}
