package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
)

// BootSnapshot is the directory in which a new sandbox is saved.
type BootSnapshot struct{ Dir string }

// Close removes the directory.
func (s BootSnapshot) Close() error { return os.RemoveAll(s.Dir) }

// NewBootSnapshots keeps beneath dir the snapshots that save writes.
func NewBootSnapshots(dir string, save func(ctx context.Context, spec Spec, dir string) error, log *slog.Logger) *Templates[BootSnapshot] {
	var made atomic.Int64
	return NewTemplates(func(ctx context.Context, spec Spec) (BootSnapshot, error) {
		snapshot := BootSnapshot{filepath.Join(dir, strconv.FormatInt(made.Add(1), 10))}
		err := os.MkdirAll(snapshot.Dir, 0o711)
		if err == nil {
			err = save(ctx, spec, snapshot.Dir)
		}
		if err != nil {
			return BootSnapshot{}, errors.Join(err, snapshot.Close())
		}
		return snapshot, nil
	}, log)
}
