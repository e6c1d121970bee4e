package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

const (
	maxWatchers = 64
	// abandonedAfter is how long nobody must have asked a watcher, for it to make way for a new one.
	abandonedAfter = time.Minute
)

// watchers has the sandbox's watchers by id. They outlast the live tunnel.
type watchers struct {
	mu   sync.Mutex
	byID map[string]*watched
}

// watched is a watcher with what its caller asked for.
type watched struct {
	*watcher
	request wire.Call
	// watchers.mu guards these. asking counts the calls under way.
	asking    int
	lastAsked time.Time
}

func (a *agent) watch(request wire.Call) (wire.Answer, error) {
	access, err := a.accessFor(request)
	if err != nil {
		return wire.Answer{}, err
	}
	w, err := newWatcher(access.owner.expandHome(string(request.Path)), request.Watch.Recursive, access.actor)
	if err != nil {
		return wire.Answer{}, err
	}
	id, err := a.watchers.add(&watched{watcher: w, request: request, lastAsked: time.Now()})
	if err != nil {
		w.close()
	}
	return wire.Answer{Watcher: id}, err
}

func (s *watchers) add(w *watched) (id string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, other := range s.byID {
		if len(s.byID) >= maxWatchers && other.asking == 0 && time.Since(other.lastAsked) > abandonedAfter {
			other.close()
			delete(s.byID, id)
		}
	}
	if len(s.byID) >= maxWatchers {
		return "", fmt.Errorf("the sandbox has %d watchers, which is the maximum: %w", maxWatchers, unix.EAGAIN)
	}
	if s.byID == nil {
		s.byID = map[string]*watched{}
	}
	id = rand.Text()
	s.byID[id] = w
	return id, nil
}

var errNoWatcher = fmt.Errorf("the sandbox has no such watcher%.0w", unix.ENOENT)

func (s *watchers) remove(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.byID[id]
	if w == nil {
		return errNoWatcher
	}
	w.close()
	delete(s.byID, id)
	return nil
}

// noteAsking adds to the calls under way, and returns the watcher or nil.
func (s *watchers) noteAsking(id string, calls int) *watched {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.byID[id]
	if w != nil {
		w.asking, w.lastAsked = w.asking+calls, time.Now()
	}
	return w
}

// changes takes a page of a watcher's changes.
func (s *watchers) changes(ctx context.Context, c call) (answer wire.Answer, err error) {
	w := s.noteAsking(c.Watcher, 1)
	if w == nil {
		return answer, errNoWatcher
	}
	defer s.noteAsking(c.Watcher, -1)
	w.catchUp()
	if c.Wait {
		ctx, cancel := c.untilHangUp(ctx)
		defer cancel()
		if err := w.wait(ctx); err != nil {
			return answer, err
		}
	}
	describer := newDescriber(w.request.FileOptions)
	for size := 0; len(answer.Changes) < wire.ListPage && size < maxPageBytes; {
		change, ok := w.next()
		if !ok && len(answer.Changes) == 0 {
			return answer, w.failure()
		}
		if !ok {
			return answer, nil
		}
		size += 2 * len(change.Name)
		if w.request.Watch.Describe {
			_ = w.actor.do(func() error {
				file, err := describer.describe(w.root + "/" + string(change.Name))
				if err == nil { // The file may be gone.
					change.File, size = &file, size+describedBytes(&file)
				}
				return err
			})
		}
		answer.Changes = append(answer.Changes, change)
	}
	answer.More = true
	return answer, nil
}
