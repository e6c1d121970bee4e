package kilntest

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// WithServer runs a package's tests with KILN_URL and KILN_TOKEN set to those of
// a new `kiln up`. It is for examples, which have no *testing.T to start a stack with.
type WithServer struct{ *testing.M }

// Run returns the exit code of the tests. Without root it skips the examples, except in CI.
func (m WithServer) Run() int {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		fmt.Println("skipping the examples: sandboxes need root; use `make test`")
		flag.Parse()
		_ = flag.Set("test.skip", "^Example") // Package testing defines the flag.
		return m.M.Run()
	}
	code, err := m.runWithServer()
	if err != nil {
		fmt.Fprintln(os.Stderr, "the examples' server:", err)
		return 1
	}
	return code
}

func (m WithServer) runWithServer() (code int, err error) {
	programs, err := build()
	if err != nil {
		return 0, err
	}
	dir, err := makeTempDir()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	data := filepath.Join(dir, "data")
	server := exec.Command(filepath.Join(programs, "kiln"), "up", "--data-dir", data,
		"--gvisor-dir", filepath.Join(dir, "state"), "--listen", "127.0.0.1:0", "--log-level", "error")
	server.Env, server.Stderr = cleanEnviron(), os.Stderr
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := server.Start(); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, server.Process.Signal(syscall.SIGTERM), server.Wait()) }()

	vars, err := readEnvFile(data)
	for deadline := time.Now().Add(Timeout); err != nil && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
		vars, err = readEnvFile(data)
	}
	if err != nil {
		return 0, err
	}
	if err := errors.Join(os.Setenv("KILN_URL", vars["KILN_URL"]), os.Setenv("KILN_TOKEN", vars["KILN_TOKEN"])); err != nil {
		return 0, err
	}
	return m.M.Run(), nil
}
