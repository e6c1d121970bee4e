package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/internal/thread"
)

// Start starts cmd in the group, so that it never runs outside it. The
// process is killed if this one dies.
func (g *Group) Start(cmd *exec.Cmd) error { return g.StartBy(cmd, cmd.Start) }

// StartBy is Start for a caller with something to do around cmd.Start, which start must call.
func (g *Group) StartBy(cmd *exec.Cmd, start func() error) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = unix.SIGKILL
	if g.Unified {
		return g.startInside(cmd, start)
	}
	return thread.OffMain(func() error { return g.startInside(cmd, start) })
}

// StartFromThread is Start for a caller within thread.OffMain, whose thread cmd is to inherit from. cmd must
// have a SysProcAttr. The process is not killed if this one dies, since it then would be when the thread ends.
func (g *Group) StartFromThread(cmd *exec.Cmd) error { return g.startInside(cmd, cmd.Start) }

func (g *Group) startInside(cmd *exec.Cmd, start func() error) error {
	if g.Unified {
		dir, err := os.Open(g.Dirs[memory])
		if err != nil {
			return err
		}
		defer dir.Close()
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(dir.Fd())
		return start()
	}
	own, err := ownGroup()
	if err != nil {
		return err
	}
	// v1 cannot clone into a group, so this thread steps in, forks and steps out.
	// Moving only itself spares it the global lock that moving a process takes.
	if err = g.adoptThread(); err == nil {
		err = start()
	}
	if stuck := own.adoptThread(); stuck != nil {
		// A thread that stays locked ends with its goroutine, and the child with it.
		runtime.LockOSThread()
		return errors.Join(err, stuck)
	}
	return err
}

func (g *Group) adoptThread() error {
	for _, dir := range g.distinctDirs() {
		if err := writeFile(filepath.Join(dir, "tasks"), "0"); err != nil {
			return err
		}
	}
	return nil
}

// Processes lists the ids of the processes in the group itself.
func (g *Group) Processes() ([]int, error) { return processesIn(g.Dirs[pids]) }

// Threads lists the ids of the threads in the group itself.
func (g *Group) Threads() ([]int, error) {
	if g.Unified {
		return readIDs(filepath.Join(g.Dirs[pids], "cgroup.threads"))
	}
	return readIDs(filepath.Join(g.Dirs[pids], "tasks"))
}

func processesIn(dir string) ([]int, error) { return readIDs(filepath.Join(dir, "cgroup.procs")) }

func readIDs(file string) ([]int, error) {
	words, err := readWords(file)
	ids := make([]int, 0, len(words))
	for _, word := range words {
		// Zero stands for a process in another pid namespace.
		if id, _ := strconv.Atoi(word); id > 0 {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Destroy kills every process in the group and beneath it, waits for them to
// end and removes the groups. It spares what Kill does, and can be repeated.
func (g *Group) Destroy() error {
	var errs []error
	for _, dir := range g.distinctDirs() {
		errs = append(errs, g.remove(dir))
	}
	return errors.Join(errs...)
}

// Kill sends SIGKILL to the processes in the group, and does not wait.
// It spares this process and the group's starter, which are listed while a thread of theirs forks in the group.
func (g *Group) Kill() { g.kill(g.Dirs[pids]) }

func (g *Group) kill(dir string) {
	if writeFile(filepath.Join(dir, "cgroup.kill"), "1") == nil {
		return
	}
	// A failure here shows when the group cannot be removed.
	ids, _ := processesIn(dir)
	for _, id := range ids {
		if id != os.Getpid() && id != g.starter {
			_ = unix.Kill(id, unix.SIGKILL)
		}
	}
}

func (g *Group) remove(dir string) error {
	const timeout = 30 * time.Second
	deadline := time.Now().Add(timeout)
	for pause := 500 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		err := unix.Rmdir(dir)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return fmt.Errorf("remove cgroup %s: %w", dir, err)
		}
		g.kill(dir)
		if err := g.removeChildren(dir); err != nil {
			return err
		}
		time.Sleep(pause)
	}
}

func (g *Group) removeChildren(dir string) error {
	var status unix.Stat_t
	// A directory has two links, and one more for each subdirectory.
	if unix.Stat(dir, &status) != nil || status.Nlink <= 2 {
		return nil
	}
	entries, _ := os.ReadDir(dir) // It may be gone already.
	var errs []error
	for _, entry := range entries {
		if entry.IsDir() {
			errs = append(errs, g.remove(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(errs...)
}
