package runner

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	imagelayer "example.com/kiln/sandbox/image/layer"
)

// The parts of a snapshot's directory. Every later release must be able to open them.
const (
	// snapshotFiles has what Sandbox.SaveChanges wrote. Every snapshot has it, since a checkpoint opens only with the build that wrote it.
	snapshotFiles = "files"
	// snapshotCheckpoint is the directory that Sandbox.Checkpoint wrote, and snapshotWorkload has its spec's Workload.
	snapshotCheckpoint = "checkpoint"
	snapshotWorkload   = "workload"
	// snapshotLayer has snapshotFiles as a layer. It is there only if a job that mounts it misses no process.
	snapshotLayer = "layer"
	// snapshotSetup is the layer of a set-up that the sandbox had mounted. The other parts lie over it.
	snapshotSetup = "setup"
)

// SnapshotTask makes a step take a snapshot of its sandbox, in place of running a program.
type SnapshotTask struct {
	ID string
	// Processes asks to keep the processes too, if the backend can.
	Processes bool
	// OnlyForHeld says that only held sandboxes will start from it, which need no layer.
	OnlyForHeld bool
	// Store calls write once, and returns when the snapshot can be used. Its error may be a Fault.
	Store func(ctx context.Context, write SnapshotWriter) (bytes int64, err error)
}

// SnapshotWriter saves a sandbox in an empty directory. It stops with the error of checkSize, if that refuses the bytes so far.
type SnapshotWriter func(dir string, checkSize func(bytes int64) error) (SavedSnapshot, error)

// SavedSnapshot describes what a SnapshotWriter wrote.
type SavedSnapshot struct {
	Image     sandbox.Image
	Processes bool
	// Secrets are the values that may linger in it.
	Secrets []string
}

// Fault returns an error with which a task's function ends its job or step in that status. It is not tried again.
func Fault(status jobs.Status, message string) error { return endWith(status, "%s", message) }

// runSnapshotStep runs a step that takes a snapshot.
func (h *heldSandbox) runSnapshotStep(ctx context.Context, step *attempt) error {
	task, outcome := step.task.TakeSnapshot, &step.run.Outcome
	saved := SavedSnapshot{Image: h.base.spec.Image, Processes: task.Processes && h.base.box.CanCheckpoint(), Secrets: h.secrets.values}
	outcome.Image, outcome.Status = saved.Image.String(), jobs.StatusOK

	bytes, err := task.Store(ctx, func(dir string, checkSize func(int64) error) (SavedSnapshot, error) {
		return saved, h.save(ctx, dir, saved.Processes, !task.OnlyForHeld, checkSize)
	})
	err = h.explainLoss(err)
	if _, refused := errors.AsType[*sandbox.RefusedError](err); refused || errors.Is(err, sandbox.ErrTooManyChanges) {
		return endWith(jobs.StatusSetupError, "The sandbox's files could not be saved: %s.", err)
	}
	if err != nil {
		return err
	}
	step.audit(jobs.AuditSnapshotTaken, map[string]any{"snapshot": task.ID, "processes": saved.Processes, "bytes": bytes})
	return nil
}

// save writes the parts of a snapshot.
func (h *heldSandbox) save(ctx context.Context, dir string, withProcesses, withLayer bool, checkSize func(int64) error) error {
	box := h.base.box
	running, err := box.HasProcesses(ctx)
	if err != nil {
		return err
	}
	for _, setup := range box.Spec().Layers { // A held sandbox has no other.
		if err := linkOrCopy(setup, filepath.Join(dir, snapshotSetup)); err != nil {
			return err
		}
	}
	if err := saveFiles(ctx, box, dir, checkSize); err != nil {
		return err
	}
	if withProcesses {
		if err := saveCheckpoint(ctx, box, dir); err != nil {
			return err
		}
		// A live call may have started one meanwhile.
		started, err := box.HasProcesses(ctx)
		if err != nil || running || started {
			return err
		}
	}
	if !withLayer || !h.base.mountsLayers() {
		return nil
	}
	// A layer only saves time, so the snapshot does without one that cannot be written.
	if err := saveLayer(ctx, box.Spec(), dir, checkSize); err != nil {
		h.base.config.Log.Info("a snapshot has no layer", "snapshot", filepath.Base(dir), "reason", err)
		return os.RemoveAll(filepath.Join(dir, snapshotLayer))
	}
	return nil
}

func saveLayer(ctx context.Context, spec sandbox.Spec, dir string, checkSize func(int64) error) error {
	name := filepath.Join(dir, snapshotFiles)
	if err := checkSize(sizeOfFiles(dir) + sizeOfFiles(name)); err != nil {
		return err
	}
	changes, err := os.Open(name)
	if err != nil {
		return err
	}
	defer changes.Close()
	layer, err := os.OpenFile(filepath.Join(dir, snapshotLayer), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(imagelayer.WriteChanges(ctx, layer, bufio.NewReader(changes), spec), layer.Close()); err != nil {
		return err
	}
	return checkSize(sizeOfFiles(dir))
}

func linkOrCopy(source, target string) error {
	if err := os.Link(source, target); !errors.Is(err, syscall.EXDEV) {
		return err
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

func saveFiles(ctx context.Context, box *sandbox.Sandbox, dir string, checkSize func(int64) error) error {
	file, err := os.OpenFile(filepath.Join(dir, snapshotFiles), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 1<<20)
	err = box.SaveChanges(ctx, &checkedWriter{next: buffered, checkSize: checkSize})
	if err == nil {
		err = buffered.Flush()
	}
	return errors.Join(err, file.Close())
}

func saveCheckpoint(ctx context.Context, box *sandbox.Sandbox, dir string) error {
	if err := os.WriteFile(filepath.Join(dir, snapshotWorkload), []byte(strconv.Itoa(int(box.Spec().Workload))), 0o600); err != nil {
		return err
	}
	checkpoint := filepath.Join(dir, snapshotCheckpoint)
	if err := os.Mkdir(checkpoint, 0o700); err != nil {
		return err
	}
	return box.Checkpoint(ctx, checkpoint)
}

// checkedWriter asks checkSize about its new total before each write.
type checkedWriter struct {
	next      io.Writer
	checkSize func(int64) error
	size      int64
}

func (w *checkedWriter) Write(data []byte) (int, error) {
	w.size += int64(len(data))
	if err := w.checkSize(w.size); err != nil {
		return 0, err
	}
	return w.next.Write(data)
}
