package runner

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// A job's files go into an empty sandbox, but a step's go among someone's work. So a step reads and
// writes files as a program's own open call would, and never replaces a directory that has files in it.

// fileArtifact names the artifact that holds the bytes of a file that was read.
const fileArtifact = "content"

// runFileStep runs a step that reads or writes one file.
func (h *heldSandbox) runFileStep(ctx context.Context, step *attempt) error {
	outcome := &step.run.Outcome
	outcome.Image, outcome.Status = h.base.spec.Image.String(), jobs.StatusOK

	size, err := step.transferFile(ctx, h.base.box)
	err = h.explainLoss(err)
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok {
		outcome.File = &jobs.FileResult{Errno: cmp.Or(unix.ErrnoName(refused.Errno), "EIO")}
		return endWith(jobs.StatusRuntimeError, "Could not %s %s: %s.", step.job.File.Op, step.job.File.Path, step.fileRefusal(refused))
	}
	if err != nil {
		return err
	}
	outcome.File = &jobs.FileResult{Size: int64(size)}
	return nil
}

// transferFile carries out the step's file operation, and returns how many bytes it moved.
func (a *attempt) transferFile(ctx context.Context, box *sandbox.Sandbox) (size int, err error) {
	if err := setUser(ctx, box, sandboxUser(a.job)); err != nil {
		return 0, err
	}
	name := absolutePath(a.job, box.Home(), a.job.File.Path)
	if a.job.File.Op == jobs.FileWrite {
		data, err := a.bytesOf(ctx, a.job.File.Content)
		if err != nil {
			return 0, err
		}
		return len(data), box.WriteFile(ctx, name, ModeFor(data), data)
	}
	data, err := box.ReadFile(ctx, name, maxArtifactBytes)
	if err != nil {
		return 0, err
	}
	data, cut := a.secrets.set.Apply(data, false, maxArtifactBytes)
	if cut {
		return 0, &sandbox.RefusedError{Errno: unix.EFBIG} // Masking has made it longer.
	}
	sum := strings.TrimPrefix(jobs.Digest(data), "sha256:")
	a.run.Outcome.Artifacts = []jobs.Artifact{{Path: fileArtifact, Size: int64(len(data)), SHA256: sum}}
	a.run.Artifacts = [][]byte{data}
	return len(data), nil
}

// absolutePath expands ~ and resolves a relative path. It does not clean the path, because only the kernel knows where "link/.." leads.
func absolutePath(job *jobs.Job, home, name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = cmp.Or(job.Env["HOME"], home) + name[1:]
	}
	if path.IsAbs(name) {
		return name
	}
	return workdirOf(job) + "/" + name
}

// fileRefusal says why a file could not be read or written, and names the limit if it was one.
func (a *attempt) fileRefusal(refused *sandbox.RefusedError) string {
	switch refused.Errno {
	case 0:
		return refused.Reason
	case wire.ErrnoSpecialFile:
		return "it is a FIFO, a socket or a device; use a command"
	case unix.EFBIG:
		return "it is larger than the maximum of " + strconv.Itoa(maxArtifactBytes>>20) + " MiB"
	case unix.ENOSPC:
		return "no space is left (limits.disk_mb is " + strconv.FormatInt(int64(a.job.Limits.DiskMB), 10) + ")"
	case unix.EROFS:
		return "it is on a read-only file system; open the sandbox with its directory in writable"
	default:
		return refused.Errno.Error()
	}
}

// placeStepFiles is like placeFiles, but for a step. The step's files are written as a program would
// write them. Its archives and its code replace existing files, as tar does.
func (s *stage) placeStepFiles(ctx context.Context) error {
	for _, layer := range s.layers {
		if err := s.merge(ctx, layer); err != nil {
			return err
		}
	}
	var program []sandbox.File
	unwritten := maps.Clone(s.job.Files)
	for _, file := range s.files {
		if _, given := unwritten[file.Path]; !given {
			program = append(program, file)
			continue
		}
		delete(unwritten, file.Path) // A compiler may make another of this name.
		if err := s.writeFile(ctx, file.Path, file.Mode, file.Data); err != nil {
			return err
		}
	}
	// With no files, this still makes the directory for the program to run in.
	if len(program) > 0 || s.job.Runs() && s.hasOwnWorkdir() {
		return s.merge(ctx, layer{s.dir, sandbox.TreeOf(program)})
	}
	return nil
}

// writeFile writes one of the job's files as a program would.
func (s *stage) writeFile(ctx context.Context, name string, mode fs.FileMode, data []byte) error {
	err := s.box.WriteFile(ctx, s.pathOf(name), mode, data)
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok {
		return endWith(jobs.StatusSetupError, "Could not write %s: %s.", name, s.fileRefusal(refused))
	}
	return err
}

func (s *stage) merge(ctx context.Context, layer layer) error {
	err := s.box.MergeTree(ctx, layer.dir, layer.tree)
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok {
		return endWith(jobs.StatusSetupError, "The step's files could not be placed (%s); limits.disk_mb is %d.", refused.Reason, s.spec.DiskBytes>>20)
	}
	return err
}
