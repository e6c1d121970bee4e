package kilntest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/client"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/store/storetest/porttest"
)

// Stack is a `kiln up` on a free port and a private directory.
type Stack struct {
	*Process
	// Dir is the data directory. StateDir has what the sandboxes keep on the host.
	Dir, StateDir string
	// Vars has the settings of Dir/env.
	Vars   map[string]string
	Client *client.Client

	t         testing.TB
	env, args []string
}

// NeedSandboxes skips a test on a host that cannot start one. In CI it fails the test.
func NeedSandboxes(t testing.TB) {
	t.Helper()
	sandboxtest.NeedRoot(t)
}

// Up starts a stack with more flags, and waits until it is ready. With
// "--slots", "0" it has no worker and needs no sandbox.
func Up(t testing.TB, args ...string) *Stack {
	t.Helper()
	return UpIn(t, filepath.Join(TempDir(t), "data"), args...)
}

// UpWith is Up with more NAME=value settings, which every Command gets too.
func UpWith(t testing.TB, env []string, args ...string) *Stack {
	t.Helper()
	return up(t, filepath.Join(TempDir(t), "data"), env, args)
}

// UpIn is Up on a data directory that may contain something already. It must lie in a TempDir.
func UpIn(t testing.TB, dir string, args ...string) *Stack {
	t.Helper()
	return up(t, dir, nil, args)
}

func up(t testing.TB, dir string, env, args []string) *Stack {
	t.Helper()
	if at := slices.Index(args, "--slots"); at < 0 || args[at+1] != "0" {
		NeedSandboxes(t)
	}
	s := &Stack{t: t, Dir: dir, StateDir: filepath.Join(filepath.Dir(dir), "state"), env: env, args: args}
	s.start(fmt.Sprint("127.0.0.1:", porttest.Reserve(t)))
	var err error
	if s.Client, err = client.New(client.Config{URL: s.Vars["KILN_URL"], Token: s.Vars["KILN_TOKEN"]}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Client.Close)
	return s
}

// Restart starts the stack again on the same port and directory, after Stop or Kill.
func (s *Stack) Restart() {
	s.t.Helper()
	_, address, _ := strings.Cut(s.Vars["KILN_URL"], "://")
	s.start(address)
}

func (s *Stack) start(address string) {
	s.t.Helper()
	s.Process = Command{Args: append([]string{"up", "--data-dir", s.Dir, "--gvisor-dir", s.StateDir, "--listen", address}, s.args...), Env: s.env}.Start(s.t)
	s.AwaitLog("ready")
	vars, err := readEnvFile(s.Dir)
	if err != nil {
		s.t.Fatal(err)
	}
	s.Vars = vars
}

// readEnvFile returns the variables that `kiln up` wrote in its data directory.
func readEnvFile(dir string) (map[string]string, error) {
	text, err := os.ReadFile(filepath.Join(dir, "env"))
	if err != nil {
		return nil, err
	}
	vars := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		vars[name] = value
	}
	return vars, nil
}

// AwaitLog waits until the process has written a word on stderr. `up`, `serve` and `worker` write "ready".
func (p *Process) AwaitLog(word string) {
	p.t.Helper()
	Eventually(p.t, "kiln logs "+word, func() bool {
		exited := p.Exited()
		found := slices.Contains(strings.FieldsFunc(p.Stderr(), func(r rune) bool { return r < 'a' || r > 'z' }), word)
		if exited && !found {
			p.t.Fatalf("kiln exited before it logged %q", word)
		}
		return found
	})
}

// Command returns a call of kiln with the stack's variables: a client, or a further `serve` or `worker`.
func (s *Stack) Command(args ...string) Command {
	env := append([]string{"KILN_GVISOR_DIR=" + s.StateDir}, s.env...)
	for name, value := range s.Vars {
		env = append(env, name+"="+value)
	}
	return Command{Args: args, Env: env}
}

// WithStdin returns the command with text on its stdin.
func (c Command) WithStdin(text string) Command {
	c.Stdin = text
	return c
}
