package runner

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// These limits bound one job's artifacts together. Files past them are left out, and the result is marked as truncated.
const (
	maxArtifactBytes = 64 << 20
	maxArtifacts     = 1000
)

// collect fetches the files that the job asked for, if its sandbox has survived it.
func (a *attempt) collect(ctx context.Context, program *stage) error {
	if len(a.job.Collect) == 0 {
		return nil
	}
	outcome := &a.run.Outcome
	outcome.Artifacts, outcome.ArtifactsLeftOut = []jobs.Artifact{}, true
	if program.box == nil || !program.box.Alive() {
		return nil
	}
	files, truncated, err := program.fetch(ctx, a.job.Collect, maxArtifactBytes, maxArtifacts)
	if errors.Is(err, sandbox.ErrOutOfMemory) {
		return endWith(jobs.StatusMemoryLimit, "The program's files left no memory to collect them (limits.memory_mb).")
	}
	if err != nil {
		return err
	}
	bytesLeft, paths := maxArtifactBytes, map[string]bool{}
	for _, file := range files {
		// An artifact's path is always relative, so that a client can save it beneath a directory.
		path := a.secrets.maskText(strings.TrimPrefix(file.Path, "/"))
		data, cut := a.secrets.set.Apply(file.Data, false, bytesLeft)
		// A result cannot name a path that is not UTF-8, nor two paths that have become the same.
		if cut || !utf8.ValidString(file.Path) || paths[path] {
			truncated = true
			continue
		}
		bytesLeft -= len(data)
		paths[path] = true
		file.Path, file.Data = path, data
		sum := strings.TrimPrefix(jobs.Digest(file.Data), "sha256:")
		outcome.Artifacts = append(outcome.Artifacts, jobs.Artifact{Path: file.Path, Size: int64(len(file.Data)), SHA256: sum})
		a.run.Artifacts = append(a.run.Artifacts, file.Data)
	}
	outcome.Truncated, outcome.ArtifactsLeftOut = outcome.Truncated || truncated, truncated
	return nil
}
