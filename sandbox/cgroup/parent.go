package cgroup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// NewParent makes a group for others to be made in. Before it does, it writes
// the group's place to the file record, for DestroyRecorded to find after a crash.
func NewParent(name, record string) (*Group, error) {
	base, err := delegated()
	if err != nil {
		return nil, err
	}
	place, err := json.Marshal(base.child(name))
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(record, place, 0o600); err != nil {
		return nil, err
	}
	parent, err := base.mkdir(name)
	if err != nil {
		return nil, err
	}
	if parent.Unified {
		if err := parent.enableControllers(); err != nil {
			return nil, errors.Join(err, parent.Destroy())
		}
	}
	return parent, nil
}

// DestroyRecorded destroys the group that NewParent recorded, if it got that far.
func DestroyRecorded(record string) error {
	place, err := os.ReadFile(record)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(place) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	var group Group
	if err := json.Unmarshal(place, &group); err != nil {
		return fmt.Errorf("read %s: %w", record, err)
	}
	return group.Destroy()
}

func (g *Group) enableControllers() error {
	return g.write(memory, "cgroup.subtree_control", "+memory +cpu +pids")
}

// leafName is the group to which processes move so that their own can have children.
const leafName = "kiln-supervisor"

// delegated returns the group beneath which this process may make limited groups.
var delegated = sync.OnceValues(func() (*Group, error) {
	own, err := ownGroup()
	if err != nil || !own.Unified {
		return own, err
	}
	if filepath.Base(own.Dirs[memory]) == leafName {
		// Another kiln process has already moved to the leaf.
		return own.child(".."), nil
	}
	if own.needsScope() {
		if own, err = enterScope(); err != nil {
			return nil, fmt.Errorf("ask systemd for a cgroup: %w; run kiln in a unit with Delegate=yes", err)
		}
	}
	if err := own.allowChildLimits(); err != nil {
		return nil, fmt.Errorf("%w; kiln needs root, and the memory, cpu and pids controllers in a cgroup that it may write to", err)
	}
	return own, nil
})

// allowChildLimits lets the group's children have limits. On v2, only the root may both
// do that and hold processes, so any other first moves its processes to a leaf.
func (g *Group) allowChildLimits() error {
	offered, err := readWords(filepath.Join(g.Dirs[memory], "cgroup.controllers"))
	if err != nil {
		return err
	}
	for _, controller := range []string{memory, cpu, pids} {
		if !slices.Contains(offered, controller) {
			return fmt.Errorf("%s lacks the %s controller", g.Dirs[memory], controller)
		}
	}
	leaf := g.child(leafName)
	// A process may fork while it is being moved.
	for range 10 {
		err = g.enableControllers()
		if !errors.Is(err, unix.EBUSY) {
			return err
		}
		if err := os.MkdirAll(leaf.Dirs[memory], 0o755); err != nil {
			return err
		}
		ids, err := g.Processes()
		if err != nil {
			return err
		}
		for _, id := range ids {
			if err := leaf.write(memory, "cgroup.procs", strconv.Itoa(id)); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return err
}
