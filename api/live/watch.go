package live

import (
	"context"

	"example.com/kiln/jobs/queue/livecall"
)

// Watch starts to gather the changes in a directory, and returns the id of that watcher. It lives in the sandbox.
func (f Files) Watch(ctx context.Context, dir string, options livecall.WatchOptions) (string, error) {
	answer, err := f.ask(ctx, dir, livecall.Call{Op: livecall.Watch, Watch: options})
	return answer.Watcher, err
}

// Changes takes a page of a watcher's changes, oldest first, and says whether there may be more.
// With wait it returns only once there is one.
func (s Sandbox) Changes(ctx context.Context, watcher string, wait bool) (changes []livecall.Change, more bool, err error) {
	answer, err := s.ask(ctx, livecall.Call{Op: livecall.Changes, Watcher: watcher, Follow: wait})
	return answer.Changes, answer.More, err
}

// Unwatch ends a watcher.
func (s Sandbox) Unwatch(ctx context.Context, watcher string) error {
	_, err := s.ask(ctx, livecall.Call{Op: livecall.Unwatch, Watcher: watcher})
	return err
}
