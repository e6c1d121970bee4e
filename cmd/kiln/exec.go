package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
)

// exitTimeout is what timeout(1) exits with.
const exitTimeout = 124

type execCommand struct {
	term    *terminal
	session session
	job     jobs.Job
	env     []string
}

func newExecCommand(term *terminal) *cobra.Command {
	c := &execCommand{term: term}
	cmd := &cobra.Command{
		Use:   "exec [flags] FILE [ARG...]",
		Short: "Run one source file in a sandbox",
		Long: `Run one source file in a sandbox, and print its output as it comes. The file's
ending picks the language. Stdin, unless it is a terminal, is read to its end
and given to the program. All that follows FILE goes to the program.

The exit code is the program's; 128+N if signal N ended it; 124 on a timeout.`,
		Example: `  kiln exec hello.py
  kiln exec --wall-seconds 2 --memory-mb 256 solution.py --verbose < input.txt`,
		Args: cobra.MinimumNArgs(1),
		RunE: runner(c.run).cobra,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&c.job.Language, "language", "", "the language, if the file's ending does not say")
	flags.StringVar(&c.job.Image, "image", "", "a registered image, in place of the language's")
	flags.StringArrayVarP(&c.env, "env", "e", nil, "set `NAME=value` for the program; may be repeated")
	addLimitFlags(flags, &c.job.Limits, "", "the job's limits.%s")
	c.session.addFlags(flags)
	return cmd
}

func (c *execCommand) run(ctx context.Context, args []string) error {
	job, err := interruptible(ctx, func() (jobs.Job, error) { return c.readJob(args[0], args[1:]) })
	if err != nil {
		return err
	}
	return c.session.with(ctx, c.term, func(ctx context.Context, kiln *client.Client) error {
		if job.Language == "" {
			if job.Language, err = languageOf(ctx, kiln, args[0]); err != nil {
				return err
			}
		}
		if _, set := job.Env["PYTHONUNBUFFERED"]; !set && strings.HasPrefix(strings.ToLower(job.Language), "py") {
			job.Env["PYTHONUNBUFFERED"] = "1" // Into a pipe, Python would hold its output back.
		}
		result, err := c.term.runJob(ctx, kiln, job, true)
		if err != nil {
			return err
		}
		return exitOf(&result)
	})
}

func (c *execCommand) readJob(path string, args []string) (jobs.Job, error) {
	job := c.job
	job.Name, job.Args = jobs.AsText([]byte(filepath.Base(path))), args
	for _, text := range slices.Concat(args, c.env) {
		if jobs.AsText([]byte(text)) != text {
			return job, badInput(fmt.Errorf("%q is not UTF-8 text; pass such bytes on stdin", text))
		}
	}
	var err error
	if job.Env, err = parseSettings(c.env); err != nil {
		return job, badInput(err)
	}
	source, err := c.term.openInput(path)
	if err != nil {
		return job, err
	}
	defer source.Close()
	if job.Code, err = readContent(source, path); err == nil && !isTerminal(c.term.stdin) {
		job.Stdin, err = readContent(c.term.stdin, "stdin")
	}
	return job, err
}

func readContent(source io.Reader, name string) (*jobs.Content, error) {
	data, err := io.ReadAll(io.LimitReader(source, jobs.MaxJobBytes+1))
	if len(data) > jobs.MaxJobBytes {
		err = badInput(fmt.Errorf("%s is larger than the %d MiB that a job may hold", name, jobs.MaxJobBytes>>20))
	}
	return &jobs.Content{Data: data}, err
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
	return "", badInput(fmt.Errorf("%s does not end in one of %s; name its language with --language", path, strings.Join(known, " ")))
}

// exitOf ends the command as the program would have, run bare.
func exitOf(result *jobs.Result) error {
	failure := &exitError{code: exitFailure, cause: errors.New(string(result.Status) + ": " + result.Message)}
	switch {
	case result.Status == jobs.StatusOK:
		return nil
	case result.Status == jobs.StatusRuntimeError && result.ExitCode != nil && *result.ExitCode != 0:
		return &exitError{code: *result.ExitCode}
	case result.Status == jobs.StatusTimeout:
		failure.code = exitTimeout
	case unix.SignalNum(result.Signal) != 0:
		failure.code = 128 + int(unix.SignalNum(result.Signal))
	}
	return failure
}
