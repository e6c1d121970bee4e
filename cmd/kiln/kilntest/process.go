package kilntest

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Command is one call of kiln.
type Command struct {
	// Program is the path of another kiln than that of Binary.
	Program string
	Args    []string
	// Env has NAME=value settings. Of the caller's own KILN_ variables, only those that locate tools and images apply.
	Env   []string
	Stdin string
	// Under is a command, such as setpriv with its flags, that runs kiln's command line.
	Under []string
}

// Output is a command's exit code and what it printed. Code is -1 if a signal ended it.
type Output struct {
	Code           int
	Stdout, Stderr string
}

// Process is a running kiln, in a process group of its own. The end of the test stops it.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
}

var hostVariables = []string{"KILN_IMAGE_DIR", "KILN_RUNSC", "KILN_GVISOR_PLATFORM"}

// cleanEnviron returns this process's environment, less the variables that would change a test.
func cleanEnviron() []string {
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return strings.HasPrefix(name, "KILN_") && !slices.Contains(hostVariables, name) || strings.HasPrefix(name, "OTEL_")
	})
}

// Run runs the command to its end.
func (c Command) Run(t testing.TB) Output {
	t.Helper()
	return c.Start(t).Wait()
}

// Start starts the command.
func (c Command) Start(t testing.TB) *Process {
	t.Helper()
	argv := slices.Concat(c.Under, []string{cmp.Or(c.Program, Binary(t))}, c.Args)
	p := &Process{t: t, cmd: exec.Command(argv[0], argv[1:]...), exited: make(chan struct{})}
	p.cmd.Env = append(cleanEnviron(), c.Env...)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(c.Stdin), &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	p.cmd.WaitDelay = 5 * time.Second
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait()
	}()
	t.Cleanup(func() {
		if output := p.Stop(); t.Failed() && output.Stderr != "" {
			t.Logf("kiln %s:\n%s", strings.Join(c.Args, " "), output.Stderr)
		}
	})
	return p
}

// Pid is the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Stdout is what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has logged so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited says whether the process has exited.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal signals the process alone.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// CtrlC interrupts the whole process group, as a terminal does.
func (p *Process) CtrlC() {
	if !p.Exited() {
		_ = syscall.Kill(-p.Pid(), syscall.SIGINT)
	}
}

// Wait waits for the process to exit.
func (p *Process) Wait() Output {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Timeout):
		p.Signal(syscall.SIGQUIT) // Go prints its stacks.
		<-p.exited
		p.t.Errorf("%s did not end", p.cmd)
	}
	return Output{Code: p.cmd.ProcessState.ExitCode(), Stdout: p.Stdout(), Stderr: p.Stderr()}
}

// Stop asks the process to end, even if it is frozen, and waits.
func (p *Process) Stop() Output {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	return p.Wait()
}

// Kill is kill -9, and waits.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *transcript) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *transcript) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
