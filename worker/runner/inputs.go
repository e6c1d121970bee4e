package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/archive"
	"example.com/kiln/jobs/records"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// layer is a tree and the directory that it is placed in.
type layer struct {
	dir  string
	tree sandbox.Tree
}

func workdirOf(job *jobs.Job) string { return cmp.Or(job.Workdir, wire.WorkDir) }

// loadArchive checks an archive and adds it to the layers, without the paths in remove.
func (a *attempt) loadArchive(ctx context.Context, content *jobs.Content, remove []string) error {
	if content == nil {
		return nil
	}
	data, err := a.bytesOf(ctx, content)
	if err != nil {
		return err
	}
	maxBytes := a.job.Limits.DiskMB.Bytes()
	err = checkArchive(ctx, data, maxBytes)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return endWith(jobs.StatusSetupError, "The archive %s.", err)
	}
	remove = slices.Sorted(slices.Values(remove))
	a.layers = append(a.layers, layer{workdirOf(a.job), func(visit sandbox.Visitor) error {
		return archive.Walk(data, maxBytes, func(entry archive.Entry, content io.Reader) error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			for name := entry.Path; name != "."; name = path.Dir(name) {
				if _, removed := slices.BinarySearch(remove, name); removed {
					return nil
				}
			}
			return visit(sandbox.Entry(entry), content)
		})
	}})
	return nil
}

// checkArchive is like archive.Check, but it stops when ctx ends, because a small archive may unpack to gigabytes.
func checkArchive(ctx context.Context, data []byte, maxBytes int64) error {
	return archive.Walk(data, maxBytes, func(entry archive.Entry, content io.Reader) error {
		const chunkBytes = 1 << 20
		var size int64
		var err error
		for err == nil && ctx.Err() == nil {
			var read int64
			read, err = io.CopyN(io.Discard, content, chunkBytes)
			size += read
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !errors.Is(err, io.EOF):
			return fmt.Errorf("is damaged at %.200q: %w", entry.Path, err)
		case size != entry.Size:
			return fmt.Errorf("is damaged at %.200q: %w", entry.Path, io.ErrUnexpectedEOF)
		}
		return nil
	})
}

// loadFiles adds the job's archives to the layers, and returns its single files.
func (a *attempt) loadFiles(ctx context.Context) ([]sandbox.File, error) {
	if err := a.loadArchive(ctx, a.job.Archive, a.job.Remove); err != nil {
		return nil, err
	}
	if err := a.loadArchive(ctx, a.job.Overlay, nil); err != nil {
		return nil, err
	}
	return a.loadFilesOf(ctx, a.job)
}

// loadFilesOf returns the files of the attempt's own job, or of its checker's.
func (a *attempt) loadFilesOf(ctx context.Context, job *jobs.Job) ([]sandbox.File, error) {
	for _, content := range job.Files {
		a.blobs.expect(&content)
	}
	var files []sandbox.File
	mostMB, limit := maxFilesMB(job)
	bytesLeft := mostMB.Bytes()
	for _, name := range slices.Sorted(maps.Keys(job.Files)) {
		data, err := a.bytesOf(ctx, new(job.Files[name]))
		if err != nil {
			return nil, err
		}
		// Many files may name one large blob, and all are kept in the worker's memory.
		bytesLeft -= int64(len(data))
		if bytesLeft < 0 {
			return nil, endWith(jobs.StatusSetupError, "With %.200q, the job's files are more than %s.", name, limit)
		}
		files = append(files, sandbox.File{Path: name, Mode: ModeFor(data), Data: data})
	}
	return files, nil
}

// maxFilesMB returns the most that a job's single files may have together, and words that name this limit.
func maxFilesMB(job *jobs.Job) (jobs.Count, string) {
	// Files on a disk take none of the sandbox's memory, but they pass through the worker's.
	const inWorkerMB = 1024
	if !job.HasDisk() {
		return min(job.Limits.DiskMB, job.Limits.MemoryMB), "its limits.disk_mb or limits.memory_mb"
	}
	if most := max(job.Limits.MemoryMB, inWorkerMB); most < job.Limits.DiskMB {
		return most, fmt.Sprintf("%d MB; send them as an archive", most)
	}
	return job.Limits.DiskMB, "its limits.disk_mb"
}

// ModeFor makes scripts and programs executable, since a job has no way to give a mode.
func ModeFor(data []byte) fs.FileMode {
	if bytes.HasPrefix(data, []byte("#!")) || bytes.HasPrefix(data, []byte("\x7fELF")) {
		return 0o755
	}
	return 0o644
}

// loadCases reads the job's cases, if it has any, and counts them in the outcome.
func (a *attempt) loadCases(ctx context.Context) error {
	if a.job.Cases == nil {
		return nil
	}
	a.cases = a.job.Cases.List
	if a.job.Cases.Blob != "" {
		data, err := a.bytesOf(ctx, &jobs.Content{Blob: a.job.Cases.Blob})
		if err != nil {
			return err
		}
		a.cases, err = records.ParseCases(data)
		if err != nil {
			return err
		}
	}
	for _, c := range a.cases {
		a.blobs.expect(cmp.Or(c.Stdin, a.job.Stdin))
		a.blobs.expect(c.ExpectedStdout)
	}
	a.run.Outcome.CasesPassed, a.run.Outcome.CasesTotal = new(0), new(len(a.cases))
	a.judged = slices.ContainsFunc(a.cases, a.judges)
	return a.job.CheckCases(a.cases)
}
