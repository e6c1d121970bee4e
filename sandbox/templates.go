package sandbox

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// BootSnapshotAfter is how many starts a spec needs before it gets a snapshot. Fewer starts would not repay its cost.
const BootSnapshotAfter = 3

const (
	maxSnapshots = 8
	// maxEarlySnapshots bounds those with a Preload that exist, for another to be made at its first start.
	maxEarlySnapshots = 2
	// maxShapes bounds the specs whose demand is counted.
	maxShapes = 256
	// snapshotRetry is how long a spec starts cold after its snapshot has failed.
	snapshotRetry = time.Minute
)

// BootSnapshots keeps snapshots of new sandboxes, which have seen no job, for the few specs that are in demand.
// They live no longer than the process, so none can be stale.
type BootSnapshots struct {
	dir  string
	make func(ctx context.Context, spec Spec, dir string) error
	log  *slog.Logger

	mu     sync.Mutex
	demand *simplelru.LRU[string, *demand]
	kept   *simplelru.LRU[string, *BootSnapshot]
	made   int
	// preloaded counts the snapshots with a Preload that are on disk, kept or not.
	preloaded int
}

type demand struct {
	starts    int
	making    bool
	notBefore time.Time
}

// BootSnapshot is a directory that stays until its last user releases it.
type BootSnapshot struct {
	Dir string

	set       *BootSnapshots
	key       string
	preloaded bool
	users     int // The set counts as one user while it keeps the snapshot.
}

// NewBootSnapshots keeps beneath dir the snapshots that makeOne writes.
func NewBootSnapshots(dir string, makeOne func(ctx context.Context, spec Spec, dir string) error, log *slog.Logger) *BootSnapshots {
	s := &BootSnapshots{dir: dir, make: makeOne, log: log}
	// These fail only for a size below one.
	s.demand, _ = simplelru.NewLRU[string, *demand](maxShapes, nil)
	s.kept, _ = simplelru.NewLRU(maxSnapshots, func(_ string, snapshot *BootSnapshot) { snapshot.release() })
	return s
}

// Acquire returns spec's snapshot, making it if the spec has been started often enough, or nil if spec must start cold.
func (s *BootSnapshots) Acquire(ctx context.Context, spec Spec) *BootSnapshot {
	if len(spec.Layers) > 0 {
		return nil // Layers of changes are many and short-lived, and would push out the snapshots that all jobs use.
	}
	key := spec.Key()
	s.mu.Lock()
	defer s.mu.Unlock()
	if snapshot, ok := s.kept.Get(key); ok {
		snapshot.users++
		return snapshot
	}
	wanted := s.demandFor(key)
	wanted.starts++
	needed := BootSnapshotAfter
	if spec.Preload != nil && spec.LongLived && s.preloaded < maxEarlySnapshots {
		needed = 1 // Its server has to start in any case, and that takes much longer than saving it.
	}
	if wanted.starts < needed || wanted.making || time.Now().Before(wanted.notBefore) {
		return nil
	}

	s.made++
	snapshot := &BootSnapshot{Dir: filepath.Join(s.dir, strconv.Itoa(s.made)), set: s, key: key, users: 1, preloaded: spec.Preload != nil}
	if snapshot.preloaded {
		s.preloaded++
	}
	wanted.making = true
	s.mu.Unlock()
	err := os.MkdirAll(snapshot.Dir, 0o711)
	if err == nil {
		err = s.make(ctx, spec, snapshot.Dir)
	}
	s.mu.Lock()
	// An evicted spec needs many more starts to get a snapshot again, so that many shapes do not thrash.
	*wanted = demand{starts: -10 * BootSnapshotAfter}
	if err != nil {
		if ctx.Err() == nil {
			s.log.Warn("no snapshot, starting cold", "image", spec.Image.Name, "error", err)
		}
		*wanted = demand{notBefore: time.Now().Add(snapshotRetry)}
		snapshot.release()
		return nil
	}
	snapshot.users++
	s.kept.Remove(key)
	s.kept.Add(key, snapshot)
	return snapshot
}

func (s *BootSnapshots) demandFor(key string) *demand {
	wanted, ok := s.demand.Get(key)
	if !ok {
		wanted = &demand{}
		s.demand.Add(key, wanted)
	}
	return wanted
}

// Release ends one use of the snapshot.
func (s *BootSnapshot) Release() {
	s.set.mu.Lock()
	defer s.set.mu.Unlock()
	s.release()
}

func (s *BootSnapshot) release() {
	s.users--
	if s.users > 0 {
		return
	}
	if s.preloaded {
		s.set.preloaded--
	}
	if err := os.RemoveAll(s.Dir); err != nil {
		s.set.log.Warn("remove snapshot", "error", err)
	}
}

// Discard stops a snapshot that failed to restore from being handed out again. It is not a Release.
func (s *BootSnapshot) Discard() {
	s.set.mu.Lock()
	defer s.set.mu.Unlock()
	if kept, _ := s.set.kept.Peek(s.key); kept == s {
		s.set.kept.Remove(s.key)
		*s.set.demandFor(s.key) = demand{notBefore: time.Now().Add(snapshotRetry)}
	}
}
