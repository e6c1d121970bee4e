package docker

import (
	"os"
	"path/filepath"
	"testing"

	"example.com/kiln/sandbox/cgroup"
)

// The kernel cannot be stopped halfway through removing a cgroup, so plain files stand in for one.
func TestThePeakOutlastsItsFile(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	m := &meter{group: &cgroup.Group{Unified: true, Dirs: map[string]string{"memory": dir, "cpu": dir}}, memoryLimit: 900}
	expect := func(want int64) {
		t.Helper()
		if got, err := m.measure(); err != nil || got.PeakMemoryBytes != want {
			t.Errorf("measured %+v, %v; want a peak of %d", got, err, want)
		}
	}
	write("cpu.stat", "usage_usec 1")
	write("memory.events", "oom 0 oom_kill 0")
	write("memory.peak", "500")
	expect(500)
	must(t, os.Remove(filepath.Join(dir, "memory.peak")))
	expect(500)
	write("memory.events", "oom 1 oom_kill 1")
	expect(900)
}
