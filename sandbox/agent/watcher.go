package agent

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

const (
	maxWatchedDirs    = 50_000
	maxPendingChanges = 100_000
)

// changeKinds names the events of inotify that are reported.
var changeKinds = map[uint32]string{
	unix.IN_CREATE: "create", unix.IN_MOVED_TO: "create", unix.IN_MODIFY: "write",
	unix.IN_DELETE: "remove", unix.IN_MOVED_FROM: "rename", unix.IN_ATTRIB: "chmod",
}

var errChangesLost = fmt.Errorf("the watcher has lost changes, since more than %d were not taken%.0w", maxPendingChanges, unix.EOVERFLOW)

// watcher gathers the changes in a directory. It reads inotify itself, because a caller
// must get every change that happened before it asked, which no library promises.
type watcher struct {
	root      string
	recursive bool
	actor     user
	inotify   *os.File
	raw       syscall.RawConn

	mu sync.Mutex
	// dirs has the name of each watched directory, relative to root.
	dirs    map[int]string
	pending []wire.FileChange
	// err says why there will be no more changes.
	err error
	// changed is closed, and replaced, when pending or err has changed.
	changed chan struct{}
}

func newWatcher(root string, recursive bool, actor user) (*watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("inotify_init", err)
	}
	w := &watcher{root: root, recursive: recursive, actor: actor, inotify: pollable(fd), dirs: map[int]string{}, changed: make(chan struct{})}
	w.raw, err = w.inotify.SyscallConn()
	if err == nil {
		err = actor.do(func() error { return w.add(fd, "", false) })
	}
	if err != nil {
		w.close()
		return nil, err
	}
	// A new directory must be watched at once, and not when someone next asks.
	go func() {
		_ = w.raw.Read(func(fd uintptr) bool { return !w.read(int(fd)) })
		_ = w.inotify.Close() // gVisor would queue events without limit.
	}()
	return w, nil
}

// add watches a directory, and those beneath it if the watcher is recursive. What a new one has in it already is reported.
func (w *watcher) add(fd int, dir string, isNew bool) error {
	if len(w.dirs) >= maxWatchedDirs {
		return fmt.Errorf("a watcher may have %d directories%.0w", maxWatchedDirs, unix.E2BIG)
	}
	mask := uint32(unix.IN_ONLYDIR)
	for event := range changeKinds {
		mask |= event
	}
	name := w.root + "/" + dir
	watch, err := unix.InotifyAddWatch(fd, name, mask)
	var entries []fs.DirEntry
	if err == nil {
		w.dirs[watch] = dir
	}
	if err == nil && w.recursive {
		entries, err = os.ReadDir(name)
	}
	if dir != "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENOTDIR)) {
		return nil
	}
	if err != nil {
		return &fs.PathError{Op: "watch", Path: path.Clean(name), Err: err}
	}
	for _, entry := range entries {
		child := path.Join(dir, entry.Name())
		if isNew {
			w.note("create", child)
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
				w.note("write", child)
			}
		}
		if !entry.IsDir() {
			continue
		}
		if err := w.add(fd, child, isNew); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) note(kind, name string) {
	if len(w.pending) >= maxPendingChanges {
		w.err = errChangesLost
	}
	if w.err == nil {
		w.pending = append(w.pending, wire.FileChange{Kind: kind, Name: []byte(name)})
	}
}

// catchUp reads all that has happened so far.
func (w *watcher) catchUp() {
	more := true
	_ = w.raw.Control(func(fd uintptr) { more = w.read(int(fd)) }) // It fails once the watcher has ended.
	if !more {
		_ = w.inotify.Close()
	}
}

// read takes events until there are none, and says whether more may come.
func (w *watcher) read(fd int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.announce()
	buffer := make([]byte, 16<<10)
	for w.err == nil {
		n, err := unix.Read(fd, buffer)
		if errors.Is(err, unix.EAGAIN) {
			return true
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			w.err = os.NewSyscallError("read inotify", err)
		}
		for events := buffer[:max(n, 0)]; len(events) > 0; {
			var event unix.InotifyEvent
			size, _ := binary.Decode(events, binary.NativeEndian, &event) // The kernel gives whole events.
			name, _, _ := bytes.Cut(events[size:][:event.Len], []byte{0})
			w.handle(fd, event, string(name))
			events = events[size+int(event.Len):]
		}
	}
	return false
}

func (w *watcher) handle(fd int, event unix.InotifyEvent, name string) {
	dir, known := w.dirs[int(event.Wd)]
	kind := event.Mask &^ unix.IN_ISDIR
	switch {
	case kind == unix.IN_Q_OVERFLOW:
		w.err = errChangesLost
	case kind == unix.IN_IGNORED && known && dir == "":
		w.err = fmt.Errorf("the watched directory %s has been removed%.0w", w.root, unix.ENOENT)
	case kind == unix.IN_IGNORED:
		delete(w.dirs, int(event.Wd))
	}
	if !known || name == "" || changeKinds[kind] == "" {
		return
	}
	name = path.Join(dir, name)
	w.note(changeKinds[kind], name)
	switch {
	case !w.recursive || event.Mask&unix.IN_ISDIR == 0 || w.err != nil:
	case changeKinds[kind] == "create":
		if err := w.actor.do(func() error { return w.add(fd, name, kind == unix.IN_CREATE) }); err != nil {
			w.err = err
		}
	case kind == unix.IN_MOVED_FROM:
		maps.DeleteFunc(w.dirs, func(watch int, dir string) bool {
			moved := dir == name || strings.HasPrefix(dir, name+"/")
			if moved {
				_, _ = unix.InotifyRmWatch(fd, uint32(watch)) // The directory may be gone.
			}
			return moved
		})
	}
}

func (w *watcher) announce() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// wait returns once there is a change, or there will be none.
func (w *watcher) wait(ctx context.Context) error {
	for {
		w.mu.Lock()
		ready, changed := len(w.pending) > 0 || w.err != nil, w.changed
		w.mu.Unlock()
		if ready {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *watcher) next() (change wire.FileChange, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pending) == 0 {
		return change, false
	}
	change, w.pending = w.pending[0], w.pending[1:]
	return change, true
}

func (w *watcher) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

func (w *watcher) close() {
	w.mu.Lock()
	w.err = errNoWatcher
	w.announce()
	w.mu.Unlock()
	_ = w.inotify.Close()
}
