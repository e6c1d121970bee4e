// Package costtest measures what an input costs in memory, without a clock.
//
// The figures are those of the whole process, so a test that uses this package
// must not run in parallel with others. It is skipped under the race detector,
// and `make test-costs` runs it without.
package costtest

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"testing"
	"time"
)

// MiB is the unit of most caps.
const MiB = 1 << 20

const (
	heapMetric      = "/memory/classes/heap/objects:bytes"
	stackMetric     = "/memory/classes/heap/stacks:bytes"
	allocatedMetric = "/gc/heap/allocs:bytes"

	// gcPercent keeps garbage to a small part of what is measured.
	gcPercent      = 10
	sampleInterval = 200 * time.Microsecond

	// maxGrowth is what "about ten times" allows, since buffers grow in steps.
	maxGrowth = 15
	// noiseBytes covers what the runtime and background goroutines allocate meanwhile.
	noiseBytes = 2 * MiB
)

// Cost is what one piece of work took, in bytes.
type Cost struct {
	// Peak is the most by which the heap and the stacks grew.
	Peak int64
	// Allocated counts every allocation, so it also shows work that is repeated.
	Allocated int64
}

// Require skips the test under the race detector, which makes code allocate more, and run ten times slower.
// Within and Linear call it. A test with costly preparations should call it before them.
func Require(t testing.TB) {
	t.Helper()
	if raceDetector {
		t.Skip("the race detector changes what code allocates; `make test-costs` runs this test")
	}
}

// Measure runs work and returns its cost. Build the input beforehand, so that it does not count.
func Measure(work func()) Cost {
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	runtime.GC()
	heldBefore, allocatedBefore := read()

	peak := heldBefore
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		ticker := time.NewTicker(sampleInterval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				held, _ := read()
				peak = max(peak, held)
			}
		}
	})
	func() {
		defer close(done) // Work may end the test.
		work()
	}()
	sampler.Wait()

	held, allocated := read()
	return Cost{Peak: max(peak, held) - heldBefore, Allocated: allocated - allocatedBefore}
}

// Within runs work, and fails the test if its peak is above limit bytes.
func Within(t testing.TB, limit int64, work func()) Cost {
	t.Helper()
	Require(t)
	cost := Measure(work)
	t.Logf("peak %.1f MiB, allocated %.1f MiB", float64(cost.Peak)/MiB, float64(cost.Allocated)/MiB)
	if cost.Peak > limit {
		t.Errorf("the peak was %d bytes, above the cap of %d", cost.Peak, limit)
	}
	return cost
}

// Linear runs the work that prepare returns for size, and then for ten times
// that size. It fails the test unless the first peaks within limit bytes, and
// the second within ten times that and allocates at most about ten times as much.
func Linear(t testing.TB, size int, limit int64, prepare func(size int) (work func())) {
	t.Helper()
	Require(t)
	small := Within(t, limit, prepare(size))
	large := Within(t, 10*limit, prepare(10*size))
	if large.Allocated > maxGrowth*small.Allocated+noiseBytes {
		t.Errorf("ten times the size allocated %d bytes, against %d", large.Allocated, small.Allocated)
	}
}

func read() (held, allocated int64) {
	buffer.Lock()
	defer buffer.Unlock()
	metrics.Read(buffer.samples[:])
	return int64(buffer.samples[0].Value.Uint64() + buffer.samples[1].Value.Uint64()), int64(buffer.samples[2].Value.Uint64())
}

// buffer is used again for each reading, so that sampling allocates nothing.
var buffer = struct {
	sync.Mutex
	samples [3]metrics.Sample
}{samples: [3]metrics.Sample{{Name: heapMetric}, {Name: stackMetric}, {Name: allocatedMetric}}}
