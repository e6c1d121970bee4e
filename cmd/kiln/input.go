package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"example.com/kiln/client/jobfile"
	"example.com/kiln/jobs"
)

// openInput opens a file that the user named. "-" is stdin.
func (t *terminal) openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(t.stdin), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, badInput(err)
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, badInput(errors.Join(fmt.Errorf("%s is a directory; name a file", path), file.Close()))
	}
	return file, nil
}

func (t *terminal) readJobs(ctx context.Context, path, name string, rules *jobs.Rules) (*jobfile.Batch, error) {
	return interruptible(ctx, func() (*jobfile.Batch, error) {
		file, err := t.openInput(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if path == "-" {
			path = "stdin"
		}
		return jobfile.Read(file, jobfile.Options{Path: path, Name: name, Rules: rules})
	})
}

// interruptible gives up on a read that nothing can unblock, such as one of stdin.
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
