package gvisor

import (
	"io"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
)

func TestNoCoreIsClaimedTwice(t *testing.T) {
	var allowed unix.CPUSet
	allowed.Set(2)
	allowed.Set(70)
	dir := t.TempDir()
	claim := func() (io.Closer, int) {
		core, claim := claimCore(dir, &allowed)
		if claim == nil {
			return nil, -1
		}
		t.Cleanup(func() { claim.Close() })
		return claim, core
	}
	firstClaim, first := claim()
	_, second := claim()
	_, third := claim()
	firstClaim.Close()
	_, fourth := claim()
	if got := []int{first, second, third, fourth}; !slices.Equal(got, []int{2, 70, -1, 2}) {
		t.Errorf("the claims gave %v", got)
	}
}

func TestPinningMovesEveryThreadAndMovesItBack(t *testing.T) {
	b, spec := newBackend(t, Config{}), smallSpec(t)
	spec.Workload = sandbox.WorkloadTools
	started, err := b.launch(spec, nil)
	if err != nil {
		t.Fatal(err)
	}
	box, err := sandbox.Attach(t.Context(), started, spec)
	if err != nil {
		t.Fatal(err)
	}
	defer box.Destroy()
	coresInUse := func() (counts []int) {
		threads, _ := started.cgroup.Threads()
		for _, thread := range threads {
			var cores unix.CPUSet
			if err := unix.SchedGetaffinity(thread, &cores); err == nil {
				counts = append(counts, cores.Count())
			}
		}
		return slices.Compact(counts)
	}
	before := coresInUse()
	unpin := started.pinNow()
	pinned := coresInUse()
	unpin()
	if after := coresInUse(); !slices.Equal(pinned, []int{1}) || !slices.Equal(after, before) {
		t.Errorf("the threads had %v cores, then %v, then %v", before, pinned, after)
	}
}

func TestASandboxThatIsPinnedForLifeGivesItsCoreBack(t *testing.T) {
	b := newBackend(t, Config{})
	box, err := sandbox.Start(t.Context(), b, smallSpec(t))
	if err != nil {
		t.Fatal(err)
	}
	defer box.Destroy()
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	firstFree := func() int {
		core, claim := claimCore(b.config.StateDir, &allowed)
		if claim == nil {
			return -1
		}
		claim.Close()
		return core
	}
	before := firstFree()
	box.ExpectManyRuns()
	for deadline := time.Now().Add(time.Minute); firstFree() == before; time.Sleep(3 * pinDelay) {
		if time.Now().After(deadline) {
			t.Fatal("it never claimed a core")
		}
	}
	if err := box.Destroy(); err != nil || firstFree() != before {
		t.Errorf("its core is still claimed, or %v", err)
	}
}
