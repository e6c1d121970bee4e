package runner

import (
	"bytes"
	"cmp"
	"context"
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

// bytesOf returns a content's bytes, which the caller must not change. An absent content has none.
func (a *attempt) bytesOf(ctx context.Context, content *jobs.Content) ([]byte, error) {
	switch {
	case content == nil:
		return nil, nil
	case content.Blob == "":
		return content.Data, nil
	}
	data, err := a.task.Blob(ctx, content.Blob)
	if err != nil {
		return nil, fmt.Errorf("read blob %s: %w", content.Blob, err)
	}
	return data, nil
}

// layer is a tree and the directory that it is placed in.
type layer struct {
	dir  string
	tree sandbox.Tree
}

func workdirOf(job *jobs.Job) string { return cmp.Or(job.Workdir, wire.WorkDir) }

// loadArchive makes a layer of an archive without the paths in remove, if it is sound and fits.
func (a *attempt) loadArchive(ctx context.Context, content *jobs.Content, remove []string) error {
	if content == nil {
		return nil
	}
	data, err := a.bytesOf(ctx, content)
	if err != nil {
		return err
	}
	room := a.job.Limits.DiskMB.Bytes()
	if err := archive.Check(data, room); err != nil {
		return endWith(jobs.StatusSetupError, "The archive %s.", err)
	}
	remove = slices.Sorted(slices.Values(remove))
	a.layers = append(a.layers, layer{workdirOf(a.job), func(visit sandbox.Visitor) error {
		return archive.Walk(data, room, func(entry archive.Entry, content io.Reader) error {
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

// loadFiles loads what the job places in its working directory, and returns the part that is no layer.
func (a *attempt) loadFiles(ctx context.Context) ([]sandbox.File, error) {
	if err := cmp.Or(a.loadArchive(ctx, a.job.Archive, a.job.Remove), a.loadArchive(ctx, a.job.Overlay, nil)); err != nil {
		return nil, err
	}
	var files []sandbox.File
	room := min(a.job.Limits.DiskMB, a.job.Limits.MemoryMB).Bytes()
	for _, name := range slices.Sorted(maps.Keys(a.job.Files)) {
		data, err := a.bytesOf(ctx, new(a.job.Files[name]))
		if err != nil {
			return nil, err
		}
		// Many files may name one large blob, and all are held in the worker's memory.
		if room -= int64(len(data)); room < 0 {
			return nil, endWith(jobs.StatusSetupError, "With %.200q, the job's files are more than its limits.disk_mb or limits.memory_mb.", name)
		}
		files = append(files, sandbox.File{Path: name, Mode: modeFor(data), Data: data})
	}
	return files, nil
}

// modeFor makes scripts and programs executable, since a job has no way to give a mode.
func modeFor(data []byte) fs.FileMode {
	if bytes.HasPrefix(data, []byte("#!")) || bytes.HasPrefix(data, []byte("\x7fELF")) {
		return 0o755
	}
	return 0o644
}

// loadCases returns the job's cases, or nil if it has none, and counts them in the outcome.
func (a *attempt) loadCases(ctx context.Context) ([]jobs.Case, error) {
	if a.job.Cases == nil {
		return nil, nil
	}
	cases := a.job.Cases.List
	if a.job.Cases.Blob != "" {
		data, err := a.bytesOf(ctx, &jobs.Content{Blob: a.job.Cases.Blob})
		if err != nil {
			return nil, err
		}
		if cases, err = records.ParseCases(data); err != nil {
			return nil, err
		}
	}
	a.run.Outcome.CasesPassed, a.run.Outcome.CasesTotal = new(0), new(len(cases))
	a.judged = slices.ContainsFunc(cases, a.judges)
	return cases, a.job.CheckCases(cases)
}
