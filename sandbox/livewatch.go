package sandbox

import (
	"context"

	"example.com/kiln/sandbox/wire"
)

// Watch starts to gather the changes in a directory, and returns the id of that watcher.
func (f Files) Watch(ctx context.Context, dir string, watch wire.Watch) (string, error) {
	call := f.call(wire.OpWatch, dir)
	call.Watch = watch
	answer, err := f.live.ask(ctx, call)
	return printable(answer.Watcher), err
}

// Changes takes a page of a watcher's changes, oldest first, and says whether there may be more. With wait it
// returns only once there is one. The Errno is ENOENT if there is no such watcher, and EOVERFLOW if it has lost changes.
func (l *Live) Changes(ctx context.Context, watcher string, wait bool) (changes []wire.FileChange, more bool, err error) {
	answer, err := l.ask(ctx, wire.Call{Op: wire.OpChanges, Watcher: watcher, Wait: wait})
	return answer.Changes[:min(len(answer.Changes), wire.ListPage)], answer.More, err
}

// Unwatch ends a watcher.
func (l *Live) Unwatch(ctx context.Context, watcher string) error {
	_, err := l.ask(ctx, wire.Call{Op: wire.OpUnwatch, Watcher: watcher})
	return err
}
