package runner

import (
	"context"
	"errors"
	"io"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// savedChanges opens what Sandbox.SaveChanges wrote. Each sandbox that needs the changes reads them anew.
type savedChanges func() io.Reader

// keepsChanges says whether a set-up's work reaches the job as saved changes. Otherwise it does as the trees of
// keptDirs, which have no owners and cover only a few directories.
func (s *stage) keepsChanges() bool { return s.spec.Root || s.spec.Disk }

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
	if spec := s.box.Spec(); spec.Checkpoint != "" || spec.Layer != "" {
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
