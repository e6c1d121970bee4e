//go:build gvisor

// deploy/gvisor/build adds this file to gVisor's page allocator, with one call to each of its two methods.
//
// The allocator can reuse freed pages, but gives them back to the host so soon that it hardly ever does. So each forked
// case had the host find and clear new pages for its copy of the interpreter. Here a few freed pages wait a little.

package pgalloc

import (
	"os"
	"slices"
	"time"
)

const (
	// Freed pages go back once there are more than maxKeptBytes or maxKeptRanges of them, or none was freed for keptTime.
	maxKeptBytes, maxKeptRanges = 16 << 20, 64
	keptTime                    = 50 * time.Millisecond
	// They also go back once maxGrowthBytes of other pages are taken, so they add at most that to a job's peak.
	maxGrowthBytes = 2 << 20
)

// keepsPages is true for short programs alone, which are all that kiln sets this flag for.
var keepsPages = slices.Contains(os.Args, "--systrap-disable-syscall-patching=true")

// kept is about the sentry's one file in memory, and is guarded by that file's mutex.
var kept struct {
	timer       *time.Timer
	growthBytes uint64
}

// keepFreed is called with f.mu held when pages have been freed, just before the releaser would be woken.
func (f *MemoryFile) keepFreed() {
	if !keepsPages || f.opts.DiskBackedFile {
		return
	}
	f.haveWaste, kept.growthBytes = true, 0
	var bytes uint64
	ranges := 0
	for gap := f.unwasteSmall.FirstLargeEnoughGap(1); gap.Ok(); gap = gap.NextLargeEnoughGap(1) {
		bytes, ranges = bytes+gap.Range().Length(), ranges+1
		if bytes > maxKeptBytes || ranges > maxKeptRanges {
			break
		}
	}
	if bytes > maxKeptBytes || ranges > maxKeptRanges || f.unwasteHuge.FirstLargeEnoughGap(1).Ok() {
		f.releaseCond.Signal()
	} else if kept.timer == nil {
		kept.timer = time.AfterFunc(keptTime, f.releaseCond.Signal)
	} else {
		kept.timer.Reset(keptTime)
	}
}

// noteGrowth is called with f.mu held when an allocation could not reuse pages.
func (f *MemoryFile) noteGrowth(bytes uint64) {
	if !keepsPages || f.opts.DiskBackedFile || !f.haveWaste {
		return
	}
	if kept.growthBytes += bytes; kept.growthBytes > maxGrowthBytes {
		f.releaseCond.Signal()
	}
}
