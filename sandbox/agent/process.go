package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// process is the main process of a command, with the agent's ends of its pipes.
type process struct {
	pid                   int
	stdin, stdout, stderr *os.File
	// control is set for a process that pauses itself.
	control *control

	ended        bool
	status       unix.WaitStatus
	peakResident int64
}

// startError is the job's own fault, such as a program that does not exist.
type startError struct{ error }

func (e startError) Unwrap() error { return e.error }

// newProcess makes a process's streams. The caller closes the ends that it returns.
func newProcess(owner user, pipeStdin bool) (p *process, theirs []int, err error) {
	p = &process{}
	pipe := func(ours int) (*os.File, error) {
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return nil, os.NewSyscallError("pipe", err)
		}
		theirs = append(theirs, ends[1-ours])
		return pollable(ends[ours]), nil
	}
	file := func() (*os.File, error) {
		their, err := unix.MemfdCreate("stdin", unix.MFD_CLOEXEC)
		if err != nil {
			return nil, os.NewSyscallError("memfd_create", err)
		}
		theirs = append(theirs, their)
		our, err := unix.FcntlInt(uintptr(their), unix.F_DUPFD_CLOEXEC, 0)
		return os.NewFile(uintptr(our), "stdin"), err
	}
	// Only their owner can open them again as /dev/stdin or /dev/stdout.
	err = owner.do(func() error {
		const readEnd, writeEnd = 0, 1
		var errs [3]error
		if pipeStdin {
			p.stdin, errs[0] = pipe(writeEnd)
		} else {
			p.stdin, errs[0] = file()
		}
		p.stdout, errs[1] = pipe(readEnd)
		p.stderr, errs[2] = pipe(readEnd)
		return errors.Join(errs[:]...)
	})
	if err != nil {
		p.close()
		closeAll(theirs)
	}
	return p, theirs, err
}

// pollable wraps a descriptor so that waiting on it takes no thread and honours deadlines.
func pollable(fd int) *os.File {
	_ = unix.SetNonblock(fd, true) // It fails only for a bad descriptor.
	return os.NewFile(uintptr(fd), "pipe")
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}

func (p *process) close() {
	_, _, _ = p.stdin.Close(), p.stdout.Close(), p.stderr.Close()
	if p.control != nil {
		p.control.close()
	}
}

// spawn executes a command of the host's, with theirs as its first descriptors.
func (a *agent) spawn(p *process, theirs []int, run wire.Run) (err error) {
	if run.Start == wire.StartAndPause || run.Start == wire.StartShared {
		var their int
		if p.control, their, err = newControl(); err != nil {
			return err
		}
		defer unix.Close(their)
		theirs = append(theirs, their)
	}
	a.children.mu.Lock()
	defer a.children.mu.Unlock()
	a.children.stepOwnsAll, a.children.stepDelegates = !run.KeepOthers, run.Delegates
	if run.KeepOthers {
		if a.children.stepTag, err = a.children.tagNextCommand(); err != nil {
			return err
		}
	}
	p.pid, err = a.forkExec(launch{argv: run.Argv, env: run.Env, dir: run.Dir, user: a.user, files: theirs})
	return err
}

// launch describes a process to start.
type launch struct {
	argv, env []string
	dir       string
	user      user
	// files become its first descriptors. With terminal, the first is its controlling terminal.
	files    []int
	terminal bool
}

// forkExec starts a process in a session of its own. The caller holds children.mu.
func (a *agent) forkExec(l launch) (pid int, err error) {
	var program string
	err = l.user.do(func() (err error) {
		program, err = findProgram(l)
		return err
	})
	if err != nil {
		return 0, startError{err}
	}
	if a.options.PidsInCgroup && !a.threadsReserved {
		if err := reserveThreads(); err != nil {
			return 0, err
		}
		a.threadsReserved = true
	}
	attributes := &syscall.ProcAttr{Dir: l.dir, Env: l.user.environment(l.env), Sys: &syscall.SysProcAttr{
		Setsid: true, Setctty: l.terminal, Credential: l.user.credential(),
	}}
	for _, fd := range l.files {
		attributes.Files = append(attributes.Files, uintptr(fd))
	}
	if a.options.Meter != nil {
		attributes.Sys.UseCgroupFD, attributes.Sys.CgroupFD = true, a.options.Meter.CgroupFD()
	}
	if pid, err = syscall.ForkExec(program, l.argv, attributes); err != nil {
		return 0, startError{fmt.Errorf("%s: %w", l.argv[0], err)}
	}
	return pid, nil
}

// findProgram searches the command's own PATH, as a shell would.
func findProgram(l launch) (string, error) {
	if len(l.argv) == 0 {
		return "", errors.New("the command is empty")
	}
	if info, err := os.Stat(l.dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the working directory %s does not exist", l.dir)
	}
	name := l.argv[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	var search string
	for _, setting := range l.env {
		if value, ok := strings.CutPrefix(setting, "PATH="); ok {
			search = value
		}
	}
	for _, dir := range filepath.SplitList(search) {
		candidate := filepath.Join(dir, name)
		if !filepath.IsAbs(candidate) {
			candidate = filepath.Join(l.dir, candidate)
		}
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("%s: command not found%.0w", name, unix.ENOENT)
}

// reap collects every child that has ended, orphans included, and says whether any is left.
func (a *agent) reap(main *process) (childrenLeft bool) {
	a.children.mu.Lock()
	defer a.children.mu.Unlock()
	for {
		var status unix.WaitStatus
		var usage unix.Rusage
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, &usage)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil || pid == 0:
			return err == nil
		case main != nil && pid == main.pid:
			main.ended, main.status, main.peakResident = true, status, usage.Maxrss<<10
		case a.paused != nil && pid == a.paused.pid:
			a.dropPaused()
		default:
			a.children.noteExit(pid, status)
		}
	}
}

func (a *agent) dropPaused() {
	if a.paused != nil {
		a.paused.close()
		a.paused = nil
	}
}

// killAll kills and reaps every other process in the sandbox.
func (a *agent) killAll(main *process) {
	for a.reap(main) {
		// Again each round, for any that was forked in between.
		_ = unix.Kill(-1, unix.SIGKILL)
		<-a.childEnded
	}
}
