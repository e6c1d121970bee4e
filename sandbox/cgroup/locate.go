package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// OfProcess returns the group that a process is in.
func OfProcess(pid int) (*Group, error) {
	mounts, err := mountInfo()
	if err != nil {
		return nil, err
	}
	membership, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil {
		return nil, err
	}
	return locate(string(mounts), string(membership))
}

var (
	mountInfo = sync.OnceValues(func() ([]byte, error) { return os.ReadFile("/proc/self/mountinfo") })
	// ownGroup is where this process was when it first asked.
	ownGroup = sync.OnceValues(func() (*Group, error) { return OfProcess(os.Getpid()) })
)

// locate joins /proc/self/mountinfo and /proc/PID/cgroup. A hybrid host counts as v1.
func locate(mounts, membership string) (*Group, error) {
	paths := map[string]string{} // By controller; v2 has the empty one.
	for line := range strings.Lines(membership) {
		if parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(parts) == 3 {
			for controller := range strings.SplitSeq(parts[1], ",") {
				paths[controller] = parts[2]
			}
		}
	}
	_, legacy := paths[memory]
	group := &Group{Unified: !legacy, Dirs: map[string]string{}}
	for _, controller := range controllers {
		hierarchy := controller
		if group.Unified {
			hierarchy = ""
		}
		path, member := paths[hierarchy]
		dir, mounted := mountedAt(mounts, hierarchy, path)
		if !member || !mounted {
			return nil, errors.New("the " + controller + " cgroup controller is not mounted; mount cgroup2 on /sys/fs/cgroup")
		}
		group.Dirs[controller] = dir
	}
	return group, nil
}

// mountedAt finds the directory of the cgroup at path. In a container, a mount
// may show only part of its hierarchy.
func mountedAt(mounts, controller, path string) (string, bool) {
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		place, kind := strings.Fields(before), strings.Fields(after)
		if len(place) < 5 || len(kind) < 3 {
			continue
		}
		if controller == "" && kind[0] != "cgroup2" ||
			controller != "" && (kind[0] != "cgroup" || !slices.Contains(strings.Split(kind[2], ","), controller)) {
			continue
		}
		root, point := strings.ReplaceAll(place[3], `\134`, `\`), place[4]
		if within, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(within) {
			return filepath.Join(point, within), true
		}
	}
	return "", false
}
