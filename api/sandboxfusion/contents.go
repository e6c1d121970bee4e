package sandboxfusion

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"

	"example.com/kiln/api/admit"
	"example.com/kiln/jobs"
)

const (
	// blobBytes is the size above which a content is stored before its job, so that a call that waits does not hold it.
	blobBytes = 1 << 20
	// maxFetchedBytes bounds the files of one answer. Several paths may name the same file.
	maxFetchedBytes = 64 << 20
)

// inlineBytes returns the size of the contents that stay in the job, or refuses a job that is too large.
func inlineBytes(job *jobs.Job) (int, error) {
	tooLarge := func(format string, args ...any) error {
		return &jobs.Problem{Status: http.StatusRequestEntityTooLarge, Detail: fmt.Sprintf(format, args...)}
	}
	total := 0
	for field, content := range job.Contents() {
		size := len(content.Data)
		if size > admit.MaxBlobBytes {
			return 0, tooLarge("%s is larger than the maximum of %d MiB", field, admit.MaxBlobBytes>>20)
		}
		if size <= blobBytes {
			total += size
		}
	}
	if total > jobs.MaxJobBytes {
		return 0, tooLarge("the files of up to %d MiB come to more than the maximum of %d MiB", blobBytes>>20, jobs.MaxJobBytes>>20)
	}
	return total, nil
}

// storeLargeContents replaces the job's large contents with blobs. It may be called again after an error.
func (c *call) storeLargeContents(ctx context.Context) error {
	for _, content := range c.job.Contents() {
		if len(content.Data) <= blobBytes {
			continue
		}
		digest, err := c.Gate.Blob(ctx, c.caller.Tenant.ID, bytes.NewReader(content.Data))
		if err != nil {
			return err
		}
		*content = jobs.Content{Blob: digest}
	}
	return nil
}

// fetch adds the files that were asked for to the reply, and says in its message if some are too large to fit.
func (c *call) fetch(ctx context.Context, artifacts []jobs.Artifact, reply *response) error {
	remaining := int64(maxFetchedBytes)
	for _, name := range c.request.FetchFiles {
		clean := path.Clean(name)
		at := slices.IndexFunc(artifacts, func(a jobs.Artifact) bool { return a.Path == clean })
		if _, repeated := reply.Files[name]; repeated || at < 0 {
			continue
		}
		if artifacts[at].Size > remaining {
			reply.Message = fmt.Sprintf("some of fetch_files are left out, since they come to more than the maximum of %d MiB", maxFetchedBytes>>20)
			continue
		}
		data, err := c.Gate.Store.Artifact(ctx, c.caller.Tenant.ID, c.jobID, clean)
		if err != nil {
			return err
		}
		reply.Files[name] = data
		remaining -= artifacts[at].Size
	}
	return nil
}
