// Package queuetest starts Redis servers for the tests of package queue and of those beneath it.
package queuetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"example.com/kiln/jobs/queue"
	"example.com/kiln/store/local"
	"example.com/kiln/store/storetest/porttest"
)

// Timeout outlasts the 30 seconds for which a sentinel that has been starved does nothing.
const Timeout = 3 * time.Minute

// Must fails the test, by a panic that shows where, if a call did.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Check fails the test, by a panic that shows where, if err is not nil.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// StartRedis runs a server with the given configuration, and returns a way to kill it.
func StartRedis(t *testing.T, config string, args ...string) (kill func()) {
	program, err := local.FindRedis()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	Check(os.WriteFile(filepath.Join(dir, "conf"), []byte("bind 127.0.0.1\n"+config), 0o600))
	cmd := exec.Command(program, append([]string{filepath.Join(dir, "conf")}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"LC_ALL=C"}
	Check(cmd.Start())
	kill = sync.OnceFunc(func() {
		Check(cmd.Process.Kill())
		_ = cmd.Wait()
	})
	t.Cleanup(kill)
	return kill
}

// Eventually calls try until it returns nil, and fails the test after Timeout.
func Eventually(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Open connects to url once its server answers, for the rest of the test.
func Open(t *testing.T, url string) (q *queue.Conn) {
	Eventually(t, func() (err error) {
		q, err = queue.Open(t.Context(), url, nil)
		return err
	})
	t.Cleanup(func() { Check(q.Close()) })
	return q
}

// PlainRedis starts a server with default settings, and returns its URL.
func PlainRedis(t *testing.T) string {
	port := porttest.Reserve(t)
	StartRedis(t, fmt.Sprint("port ", port))
	return fmt.Sprint("redis://127.0.0.1:", port)
}
