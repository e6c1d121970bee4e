package firecracker

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// startsBeforeSnapshot spares the shapes that are seen once a second boot.
	startsBeforeSnapshot = 2
	// rememberedShapes bounds the shapes whose cold starts are counted.
	rememberedShapes = 256
	// idleBeforeEviction keeps many busy shapes from evicting each other in turn.
	idleBeforeEviction = time.Minute
	// restAfterFailure keeps a host on which snapshots fail from paying for them with every job.
	restAfterFailure = time.Minute
)

// software is what runs a snapshot. The host and the agent are not part of it
// only because they cannot change: snapshots end with the process that made them.
type software struct{ firecracker, kernel edition }

// shape is all that must be equal for a snapshot to stand in for a boot.
type shape struct {
	software    software
	imageDigest string
	size        size
}

// snapshots decides which shapes have a snapshot, and owns their directories.
type snapshots struct {
	capacity int
	log      *slog.Logger
	now      func() time.Time

	ctx      context.Context // Ends with close.
	cancel   context.CancelFunc
	builders sync.WaitGroup

	mu       sync.Mutex
	ready    map[shape]*snapshot
	demand   *simplelru.LRU[shape, demand]
	building bool // One at a time: jobs need the cores more.
}

type snapshot struct {
	dir      string
	lastUsed time.Time
}

type demand struct {
	coldStarts int
	notBefore  time.Time
}

// buildFunc makes a snapshot in a new directory.
type buildFunc func(context.Context) (dir string, err error)

func newSnapshots(capacity int, log *slog.Logger) *snapshots {
	s := &snapshots{capacity: capacity, log: log, now: time.Now, ready: map[shape]*snapshot{}}
	s.demand, _ = simplelru.NewLRU[shape, demand](rememberedShapes, nil) // It fails only for a size below 1.
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// find returns the directory of the shape's snapshot. Without one it notes the
// demand, and may start build in the background.
func (s *snapshots) find(wanted shape, build buildFunc) (dir string, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if snapshot, ok := s.ready[wanted]; ok {
		snapshot.lastUsed = s.now()
		return snapshot.dir, true
	}
	for kept := range s.ready {
		if kept.software != wanted.software {
			s.log.Info("dropping a snapshot, since Firecracker or the guest kernel has changed")
			s.remove(kept)
		}
	}

	demand, _ := s.demand.Get(wanted)
	demand.coldStarts++
	s.demand.Add(wanted, demand)
	due := demand.coldStarts >= startsBeforeSnapshot && !s.now().Before(demand.notBefore)
	if due && !s.building && s.ctx.Err() == nil && s.makeRoom() {
		s.building = true
		s.builders.Go(func() { s.add(wanted, build) })
	}
	return "", false
}

// makeRoom says whether one more snapshot fits, after evicting an idle one if need be.
func (s *snapshots) makeRoom() bool {
	if len(s.ready) < s.capacity {
		return true
	}
	var oldest shape
	idleSince, found := s.now().Add(-idleBeforeEviction), false
	for kept, snapshot := range s.ready {
		if snapshot.lastUsed.Before(idleSince) {
			oldest, idleSince, found = kept, snapshot.lastUsed, true
		}
	}
	if found {
		s.remove(oldest)
	}
	return found
}

func (s *snapshots) add(wanted shape, build buildFunc) {
	dir, err := build(s.ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.building = false
	if err == nil {
		s.ready[wanted] = &snapshot{dir: dir, lastUsed: s.now()}
		s.demand.Remove(wanted)
		s.log.Info("made a microVM snapshot", "image", wanted.imageDigest, "vcpus", wanted.size.vcpus, "memory_mib", wanted.size.memoryMiB)
	} else if !errors.Is(err, context.Canceled) {
		s.rest(wanted)
		s.log.Warn("cannot make a snapshot, so these microVMs boot cold", "image", wanted.imageDigest, "error", err)
	}
}

// discard drops a snapshot that did not restore, unless it was replaced since.
func (s *snapshots) discard(failed shape, dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if snapshot, ok := s.ready[failed]; ok && snapshot.dir == dir {
		s.remove(failed)
		s.rest(failed)
	}
}

func (s *snapshots) rest(failed shape) {
	s.demand.Add(failed, demand{notBefore: s.now().Add(restAfterFailure)})
}

// remove does not disturb running clones, whose jails have links of their own.
func (s *snapshots) remove(kept shape) {
	if err := os.RemoveAll(s.ready[kept].dir); err != nil {
		s.log.Warn("cannot remove a snapshot", "error", err)
	}
	delete(s.ready, kept)
}

// close ends a build in progress. The directories go with the backend's own.
func (s *snapshots) close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.builders.Wait()
}
