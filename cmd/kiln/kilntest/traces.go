package kilntest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/cgroup"
)

// Traces are the processes and cgroups of sandboxes, recorded while they exist.
type Traces struct {
	processes []hostProcess
	cgroups   []string
}

type hostProcess struct {
	pid, parent int
	// started tells a process from a later one with the same id.
	name, started string
}

func readProcess(pid int) (_ hostProcess, alive bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return hostProcess{}, false
	}
	end := strings.LastIndexByte(string(stat), ')')
	fields := strings.Fields(string(stat[end+1:]))
	parent, _ := strconv.Atoi(fields[1])
	return hostProcess{pid: pid, parent: parent, name: string(stat[:end+1]), started: fields[19]}, fields[0] != "Z"
}

func (p *Process) descendants() []hostProcess {
	children := map[int][]hostProcess{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if process, alive := readProcess(pid); alive {
				children[process.parent] = append(children[process.parent], process)
			}
		}
	}
	found := children[p.Pid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

// Traces notes every process that p has started, and the cgroups that it made for them.
func (p *Process) Traces() Traces {
	p.t.Helper()
	traces := Traces{processes: p.descendants()}
	for _, group := range p.sandboxGroups(traces.processes) {
		traces.add(group)
	}
	if len(traces.cgroups) == 0 {
		p.t.Fatal("kiln has no process in a cgroup of its making")
	}
	return traces
}

// SandboxTraces waits for a sandbox whose memory limit is at
// least minBytes. A test gives its job such a limit to tell it from the pool's.
func (p *Process) SandboxTraces(minBytes int64) Traces {
	p.t.Helper()
	var traces Traces
	Eventually(p.t, "the job's sandbox exists", func() bool {
		for _, group := range p.sandboxGroups(p.descendants()) {
			if limits, err := group.Limits(); err == nil && limits.MemoryBytes >= minBytes {
				traces.add(group)
			}
		}
		return len(traces.processes) > 0
	})
	return traces
}

func (p *Process) sandboxGroups(processes []hostProcess) []*cgroup.Group {
	own, err := cgroup.OfProcess(p.Pid())
	if err != nil {
		p.t.Fatal(err)
	}
	var groups []*cgroup.Group
	for _, process := range processes {
		// On cgroup v1, a process that is exiting reads as in the root group, which has the whole host.
		if group, err := cgroup.OfProcess(process.pid); err == nil && !jobs.IsWithin(own.Dirs["memory"], group.Dirs["memory"]) {
			groups = append(groups, group)
		}
	}
	return groups
}

func (tr *Traces) add(group *cgroup.Group) {
	if slices.Contains(tr.cgroups, group.Dirs["memory"]) {
		return
	}
	for _, dir := range group.Dirs {
		// A process that is just being moved may still be in one of kiln's own groups.
		if filepath.Base(dir) == filepath.Base(group.Dirs["memory"]) {
			tr.cgroups = append(tr.cgroups, dir)
		}
	}
	pids, _ := group.Processes()
	for _, pid := range pids {
		// On cgroup v1, the process that starts a sandbox is listed too while one of its threads is in the group.
		if its, err := cgroup.OfProcess(pid); err != nil || its.Dirs["memory"] != group.Dirs["memory"] {
			continue
		}
		if process, alive := readProcess(pid); alive {
			tr.processes = append(tr.processes, process)
		}
	}
}

// Left lists the processes and cgroups that are still there.
func (tr Traces) Left() []string {
	var left []string
	for _, noted := range tr.processes {
		if now, alive := readProcess(noted.pid); alive && now.started == noted.started {
			left = append(left, "process "+now.name)
		}
	}
	for _, dir := range tr.cgroups {
		if _, err := os.Stat(dir); err == nil {
			left = append(left, "cgroup "+dir)
		}
	}
	return left
}

// LeftIn lists the mounts and the files beneath dir.
func LeftIn(t testing.TB, dir string) []string {
	t.Helper()
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		t.Fatal(err)
	}
	var left []string
	for mount := range strings.Lines(string(mounts)) {
		if strings.Contains(mount, dir) {
			left = append(left, "mount "+mount)
		}
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			left = append(left, "file "+path)
		}
		return nil
	})
	return left
}
