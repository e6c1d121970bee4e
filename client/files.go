package client

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

// Files reaches the files of a held sandbox as a program of one user would, whether or not a step is running.
// A relative name is taken from the working directory, and one that begins with ~/ from the home directory.
// If the sandbox refuses, the error is a *fs.PathError that matches the cause, such as fs.ErrNotExist or syscall.EISDIR.
type Files struct {
	client     *Client
	path, user string
}

// Files returns the files of a held sandbox, as its own user sees them.
func (c *Client) Files(sandbox string) Files {
	return Files{client: c, path: sandboxPath(sandbox) + "/files"}
}

// As returns the files as another user sees them. The sandbox must have been opened with root.
func (f Files) As(user string) Files {
	f.user = user
	return f
}

func (f Files) request(method, route, name string) request {
	r := request{path: f.path + route}
	if method == http.MethodPost || method == http.MethodDelete {
		r = submission(r.path, nil, nil)
	}
	r.method, r.query = method, url.Values{"path": {name}}
	if f.user != "" {
		r.query.Set("user", f.user)
	}
	return r
}

// Stat describes a file. It does not follow a symbolic link at the end of the name.
func (f Files) Stat(ctx context.Context, name string) (jobs.FileInfo, error) {
	info, err := call[jobs.FileInfo](ctx, f.client, f.request(http.MethodGet, "/stat", name))
	return info, asPathError("stat", name, err)
}

// List yields the files of a directory in order of name. The sequence ends after an error.
func (f Files) List(ctx context.Context, dir string) iter.Seq2[jobs.FileInfo, error] {
	return func(yield func(jobs.FileInfo, error) bool) {
		for info, err := range listOf[jobs.FileInfo](ctx, f.client, f.path+"/list", "files", map[string]string{"path": dir, "user": f.user}) {
			if !yield(info, asPathError("list", dir, err)) {
				return
			}
		}
	}
}

// MakeDir makes a directory and those above it. It is no error if the directory is there.
func (f Files) MakeDir(ctx context.Context, name string) (jobs.FileInfo, error) {
	info, err := call[jobs.FileInfo](ctx, f.client, f.request(http.MethodPost, "/mkdir", name))
	return info, asPathError("mkdir", name, err)
}

// Move renames a file or a directory within one file system, and makes the directories above its new name.
func (f Files) Move(ctx context.Context, name, to string) (jobs.FileInfo, error) {
	r := f.request(http.MethodPost, "/move", name)
	r.query.Set("to", to)
	info, err := call[jobs.FileInfo](ctx, f.client, r)
	return info, asPathError("move", name, err)
}

// Remove removes a file, or a directory with all that is in it.
func (f Files) Remove(ctx context.Context, name string) error {
	_, err := f.client.fetch(ctx, f.request(http.MethodDelete, "", name))
	return asPathError("remove", name, err)
}

// Upload is like WriteFile, for content of any size. It waits for a sandbox that is still queued, and then sends
// content once: if the connection breaks, a part of the file may have been written, and the caller must start again.
func (f Files) Upload(ctx context.Context, name string, content io.Reader) (jobs.FileInfo, error) {
	if _, err := f.Stat(ctx, "/"); err != nil {
		return jobs.FileInfo{}, err
	}
	r := f.request(http.MethodPut, "", name)
	r.content, r.contentType = content, bytesType
	body, err := f.client.open(ctx, r)
	if err != nil {
		return jobs.FileInfo{}, asPathError("upload", name, err)
	}
	defer body.Close()
	var info jobs.FileInfo
	err = json.UnmarshalRead(body, &info)
	return info, err
}

// Download is like ReadFile, for a file of any size. The caller closes the reader, which fails if the connection breaks.
func (f Files) Download(ctx context.Context, name string) (io.ReadCloser, error) {
	for retries := (backoff{client: f.client}); ; {
		body, err := f.client.open(ctx, f.request(http.MethodGet, "", name))
		if err == nil {
			return body, nil
		}
		if err := retries.pause(ctx, err); err != nil {
			return nil, asPathError("download", name, err)
		}
	}
}

// asPathError gives a problem that has an errno the form of the system's own errors. It returns any other error unchanged.
func asPathError(op, name string, err error) error {
	problem, ok := errors.AsType[*jobs.Problem](err)
	if !ok || problem.Errno == "" {
		return err
	}
	return &fs.PathError{Op: op, Path: name, Err: errnoError(problem.Errno, problem.Detail)}
}
