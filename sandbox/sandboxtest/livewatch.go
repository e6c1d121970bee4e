package sandboxtest

import (
	"errors"
	"slices"
	"syscall"
	"testing"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

func (s suite) liveWatch(t *testing.T) {
	b, ctx := s.startLive(t, s.liveSpec(), nil), t.Context()
	b.expect(held("mkdir -p old/deep"), "")
	tree, err := b.live.Files("").Watch(ctx, "/work", wire.Watch{Recursive: true})
	check(t, err)
	flat, err := b.live.Files("").Watch(ctx, "/work", wire.Watch{Describe: true})
	check(t, err)
	expect := func(line string, want ...string) {
		t.Helper()
		b.expect(held(line), "")
		changes, _, err := b.live.Changes(ctx, tree, false)
		check(t, err)
		var got []string
		for _, change := range changes {
			got = append(got, change.Kind+" "+string(change.Name))
		}
		if slices.ContainsFunc(want, func(change string) bool { return !slices.Contains(got, change) }) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	expect("echo a >old/deep/f; chmod 600 old/deep/f", "create old/deep/f", "write old/deep/f", "chmod old/deep/f")
	expect("mkdir -p new/er && echo b >new/er/g", "create new", "create new/er/g", "write new/er/g")
	expect("mv old moved", "rename old", "create moved")
	expect("rm moved/deep/f", "remove moved/deep/f")

	changes, _, err := b.live.Changes(ctx, flat, true)
	check(t, err)
	if len(changes) != 3 || string(changes[0].Name) != "new" || changes[0].File == nil || !changes[0].File.Mode.IsDir() || changes[1].File != nil {
		t.Errorf("the watcher of one directory saw %+v", changes)
	}
	waited := make(chan error)
	go func() {
		_, _, err := b.live.Changes(ctx, flat, true)
		waited <- err
	}()
	check(t, b.live.Unwatch(ctx, flat))
	if refused, ok := errors.AsType[*sandbox.RefusedError](<-waited); !ok || refused.Errno != syscall.ENOENT {
		t.Errorf("waiting on a watcher that is removed gave %v", refused)
	}
}
