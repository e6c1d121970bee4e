package runner_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/worker/runner"
)

// The tests of time limits run real sandboxes under the virtual clock of testing/synctest. That clock stands
// still while the runner waits for a sandbox, however busy the host is. It moves only when a program asks.

// advance returns a shell command that moves the host's clock forward. Its own text does not match advanceRequest.
func advance(seconds int) string { return fmt.Sprintf("printf '[advance %%s]' %d >&2", seconds) }

var advanceRequest = regexp.MustCompile(`\[advance (\d+)\]`)

// pastWallLimit is enough seconds for the host to kill a command that has the wall limit that task gives:
// the limit, the minute in which the agent may act first, and one more.
const pastWallLimit = 300 + 60 + 1

// inVirtualTime calls test with a runner of its own, whose clock is virtual. Its jobs must use the base image.
func inVirtualTime(t *testing.T, test func(t *testing.T, r *runner.Runner)) {
	t.Helper()
	task(t, bash("", "")) // This starts the backend.
	images := oneImage(sandboxtest.Image(t, "base"))
	backend := &virtualTimeBackend{Backend: shared.baseBackend, calls: make(chan func() error), results: make(chan error)}
	defer close(backend.calls)
	go func() {
		for call := range backend.calls {
			backend.results <- call()
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		r := runner.New(runner.Config{Backend: backend, Images: images, Languages: shared.languages, Slots: 1})
		defer r.Close()
		test(t, r)
	})
}

type oneImage sandbox.Image

func (oneImage) WithOwners(context.Context, sandbox.Image) (sandbox.Image, error) {
	return sandbox.Image{}, errors.ErrUnsupported
}

func (i oneImage) Get(context.Context, string) (sandbox.Image, error) { return sandbox.Image(i), nil }

// virtualTimeBackend starts and destroys sandboxes outside the synctest bubble.
// A backend's own goroutines wait in system calls, which would stop the clock for good.
type virtualTimeBackend struct {
	sandbox.Backend
	mu      sync.Mutex
	calls   chan func() error
	results chan error
}

func (b *virtualTimeBackend) outsideBubble(call func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls <- call
	return <-b.results
}

func (b *virtualTimeBackend) Start(_ context.Context, spec sandbox.Spec) (sandbox.Instance, error) {
	instance := &virtualTimeInstance{backend: b}
	err := b.outsideBubble(func() (err error) {
		instance.Instance, err = b.Backend.Start(context.Background(), spec)
		return err
	})
	if err != nil {
		return nil, err
	}
	return instance, nil
}

// virtualTimeInstance sleeps whenever it reads a program's request to advance the clock.
type virtualTimeInstance struct {
	sandbox.Instance
	backend *virtualTimeBackend
	// unmatched has all that was read since the last request, because one may be split over two reads.
	unmatched []byte
}

func (i *virtualTimeInstance) Read(buffer []byte) (int, error) {
	n, err := i.Instance.Read(buffer)
	i.unmatched = append(i.unmatched, buffer[:n]...)
	if request := advanceRequest.FindSubmatch(i.unmatched); request != nil {
		seconds, _ := strconv.Atoi(string(request[1])) // It matched only digits.
		i.unmatched = nil
		time.Sleep(time.Duration(seconds) * time.Second)
	}
	return n, err
}

func (i *virtualTimeInstance) Destroy() error { return i.backend.outsideBubble(i.Instance.Destroy) }
