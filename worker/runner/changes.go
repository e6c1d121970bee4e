package runner

import (
	"context"
	"errors"
	"io"
	"os"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	imagelayer "example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/wire"
)

// savedChanges opens what Sandbox.SaveChanges wrote. Each sandbox that needs the changes reads them anew.
type savedChanges func() io.Reader

func (r *Runner) mountsLayers() bool {
	_, mounts := r.config.Backend.(sandbox.LayerMounter)
	return mounts
}

// writeLayer writes the changes of a sandbox with that spec as a layer, and says whether they can be one.
func writeLayer(ctx context.Context, file *os.File, changes io.Reader, spec sandbox.Spec) (bool, error) {
	err := imagelayer.WriteChanges(ctx, file, changes, spec)
	if errors.As(err, new(*imagelayer.InvalidError)) {
		return false, nil
	}
	return err == nil, err
}

// hasEarlierWork says whether the stage's sandboxes start with the work of a set-up or a snapshot.
func (s *stage) hasEarlierWork() bool { return len(s.changes)+len(s.spec.Layers) > 0 }

// saveChanges saves all that the set-up has changed, but for temporary files.
func (s *stage) saveChanges(ctx context.Context, w io.Writer) error {
	without := []string{wire.ShmDir}
	if !jobs.IsWithin(s.dir, wire.TempDir) {
		without = append(without, wire.TempDir)
	}
	err := s.box.SaveChanges(ctx, w, without...)
	if errors.Is(err, sandbox.ErrTooManyChanges) {
		return endWith(jobs.StatusSetupError, "What the set-up left is more than %d MB (limits.disk_mb); a sparse file counts in full.", s.spec.DiskBytes>>20)
	}
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok {
		return endWith(jobs.StatusSetupError, "What the set-up left cannot all be read (%s).", refused.Reason)
	}
	return asJobFault(err)
}

// applyChanges gives a new sandbox the work that was done before the stage.
func (s *stage) applyChanges(ctx context.Context) error {
	if spec := s.box.Spec(); spec.Checkpoint != "" || len(spec.Layers) > len(s.spec.Layers) {
		return nil // It started with them.
	}
	for _, open := range s.changes {
		err := s.box.ApplyChanges(ctx, open())
		if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok {
			return endWith(jobs.StatusSetupError, "The files that the job starts from could not be placed (%s); limits.disk_mb is %d.", refused.Reason, s.spec.DiskBytes>>20)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
