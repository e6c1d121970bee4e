package term

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"example.com/kiln/client/jobfile"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs"
)

// StdinIsTerminal reports whether a person, and not a file or a pipe, is behind stdin.
func (t *Terminal) StdinIsTerminal() bool { return isTerminal(t.Stdin) }

// open opens a file that the user named. "-" is stdin.
func (t *Terminal) open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(t.Stdin), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, exit.BadInput(err)
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, exit.BadInput(errors.Join(fmt.Errorf("%s is a directory; name a file", path), file.Close()))
	}
	return file, nil
}

// ReadJobs reads a file of jobs as a batch with that name. "-" is stdin. Unless rules is nil, each job is checked against them.
func (t *Terminal) ReadJobs(ctx context.Context, path, name string, rules *jobs.Rules) (*jobfile.Batch, error) {
	return interruptible(ctx, func() (*jobfile.Batch, error) {
		file, err := t.open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return jobfile.Read(file, jobfile.Options{Path: displayName(path), Name: name, Rules: rules})
	})
}

// ReadContent reads a file that is to be part of a job, and refuses one that is too large for that. "-" is stdin.
func (t *Terminal) ReadContent(ctx context.Context, path string) (*jobs.Content, error) {
	return interruptible(ctx, func() (*jobs.Content, error) {
		file, err := t.open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, jobs.MaxJobBytes+1))
		if len(data) > jobs.MaxJobBytes {
			return nil, exit.BadInput(fmt.Errorf("%s is larger than the %d MiB that a job may hold", displayName(path), jobs.MaxJobBytes>>20))
		}
		return &jobs.Content{Data: data}, err
	})
}

func displayName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

// interruptible returns when read does or ctx ends. A read of stdin cannot be unblocked, so it is left behind.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}
