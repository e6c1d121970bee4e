package cgroup

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestLocate(t *testing.T) {
	const hybrid = `25 24 0:22 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw
26 24 0:23 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct
27 24 0:24 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
28 24 0:25 / /sys/fs/cgroup/pids rw - cgroup cgroup rw,pids
`
	group, err := locate(hybrid, "3:pids:/\n2:memory:/docker/abc/x\n1:cpu,cpuacct:/a:b\n0::/\n")
	want := map[string]string{
		memory: "/sys/fs/cgroup/memory/x", pids: "/sys/fs/cgroup/pids",
		cpu: "/sys/fs/cgroup/cpu,cpuacct/a:b", cpuacct: "/sys/fs/cgroup/cpu,cpuacct/a:b",
	}
	if err != nil || group.Unified || !reflect.DeepEqual(group.Dirs, want) {
		t.Errorf("hybrid: %+v, %v", group, err)
	}

	group, err = locate("25 24 0:22 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n", "0::/system.slice/kiln.service\n")
	if err != nil || !group.Unified || !reflect.DeepEqual(group.distinctDirs(), []string{"/sys/fs/cgroup/system.slice/kiln.service"}) {
		t.Errorf("v2: %+v, %v", group, err)
	}

	if _, err := locate(hybrid, "2:memory:/docker/abc\n1:cpu,cpuacct:/\n"); err == nil || !strings.Contains(err.Error(), "pids") {
		t.Errorf("without a controller: %v", err)
	}
}

func TestAGroupHoldsMeasuresAndEndsItsProcesses(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("cgroups need root; use `make test`")
	}
	record := filepath.Join(t.TempDir(), "record")
	parent, err := NewParent("kiln-test-"+rand.Text(), record)
	if err != nil {
		t.Fatal(err)
	}
	defer parent.Destroy()
	limits := Limits{MemoryBytes: 32 << 20, CPUs: 0.5, Pids: 10}
	group, err := parent.NewChild("child", limits)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := group.Limits(); err != nil || got != limits {
		t.Fatalf("read back %+v, %v", got, err)
	}

	sleeper := exec.CommandContext(t.Context(), "sh", "-c", "sleep 1000 & echo; wait")
	started, _ := sleeper.StdoutPipe()
	if err := group.Start(sleeper); err != nil {
		t.Fatal(err)
	}
	_, _ = started.Read(make([]byte, 1))
	if found, err := OfProcess(sleeper.Process.Pid); err != nil || !reflect.DeepEqual(found, group) {
		t.Errorf("the process is in %+v (%v), want %+v", found, err, group)
	}
	if ids, err := group.Processes(); err != nil || len(ids) != 2 {
		t.Errorf("the group holds %v (%v), want the shell and its child", ids, err)
	}
	if usage, err := group.Usage(); err != nil || usage.CPU == 0 || usage.OOMKills != 0 {
		t.Errorf("usage: %+v, %v", usage, err)
	}

	if err := errors.Join(DestroyRecorded(record), group.Destroy()); err != nil {
		t.Fatal(err)
	}
	if err := sleeper.Wait(); err == nil {
		t.Error("the process was not killed")
	}
	for _, dir := range parent.Dirs {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is left", dir)
		}
	}
}
