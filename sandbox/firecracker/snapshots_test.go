package firecracker

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"testing"
	"time"
)

// shelf drives the policy with empty directories for snapshots, and a clock of its own.
type shelf struct {
	*snapshots
	t       *testing.T
	clock   time.Time
	builds  int
	failure error
}

func newShelf(t *testing.T, capacity int) *shelf {
	s := &shelf{snapshots: newSnapshots(capacity, slog.New(slog.DiscardHandler)), t: t, clock: time.Unix(1e9, 0)}
	s.now = func() time.Time { return s.clock }
	t.Cleanup(s.close)
	return s
}

// ask asks for a shape some times, and returns the last answer.
func (s *shelf) ask(wanted shape, times int) (dir string) {
	for range times {
		dir, _ = s.find(wanted, func(context.Context) (string, error) {
			s.builds++
			return s.t.TempDir(), s.failure
		})
		s.builders.Wait()
	}
	return dir
}

const enough = startsBeforeSnapshot + 1

var shapeA, shapeB, shapeC = shape{imageDigest: "a"}, shape{imageDigest: "b"}, shape{imageDigest: "a", size: size{vcpus: 2}}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestOnlyShapesInDemandGetSnapshots(t *testing.T) {
	s := newShelf(t, 4)
	s.ask(shapeB, 1)
	if s.ask(shapeA, 10) == "" || s.builds != 1 || s.ask(shapeC, 1) != "" {
		t.Errorf("%d builds gave %v", s.builds, s.ready)
	}
	if off := newShelf(t, -1); off.ask(shapeA, 10) != "" || off.builds != 0 {
		t.Error("a snapshot was made although they are off")
	}
}

func TestOnlyAnIdleSnapshotIsEvicted(t *testing.T) {
	s := newShelf(t, 2)
	a, b := s.ask(shapeA, enough), s.ask(shapeB, enough)
	if s.ask(shapeC, 10) != "" {
		t.Fatal("a snapshot in use was evicted")
	}
	s.clock = s.clock.Add(2 * idleBeforeEviction)
	s.ask(shapeA, 1)
	if s.ask(shapeC, enough) == "" || !exists(a) || exists(b) {
		t.Errorf("got %v, want the idle one replaced", s.ready)
	}
}

func TestStaleSnapshotsAreDropped(t *testing.T) {
	s := newShelf(t, 2)
	old, upgraded := s.ask(shapeA, enough), shapeA
	upgraded.software.kernel.inode++
	if s.ask(upgraded, 1) != "" || exists(old) || s.ask(upgraded, enough) == "" {
		t.Errorf("got %v, want only a new snapshot", s.ready)
	}
}

func TestFailuresAreNotRepeatedAtOnce(t *testing.T) {
	s := newShelf(t, 2)
	s.failure = errors.New("disk full")
	if s.ask(shapeA, 10) != "" || s.builds != 1 {
		t.Fatalf("got %d builds, want 1 and no snapshot", s.builds)
	}
	s.failure, s.clock = nil, s.clock.Add(restAfterFailure)
	first := s.ask(shapeA, enough)
	s.discard(shapeA, first)
	if first == "" || exists(first) || s.ask(shapeA, 10) != "" {
		t.Fatalf("got %v after %q was discarded", s.ready, first)
	}

	s.clock = s.clock.Add(restAfterFailure)
	second := s.ask(shapeA, enough)
	s.discard(shapeA, first)
	if !exists(second) {
		t.Error("a late report about the old snapshot dropped the new one")
	}
}

func TestCloseEndsABuild(t *testing.T) {
	s, ended := newShelf(t, 1), false
	for range enough {
		s.find(shapeA, func(ctx context.Context) (string, error) {
			<-ctx.Done()
			ended = true
			return "", ctx.Err()
		})
	}
	if s.close(); !ended {
		t.Error("the build outlived close")
	}
}
