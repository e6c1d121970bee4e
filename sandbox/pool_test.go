package sandbox_test

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/gvisor"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/sandbox/wire"
)

// recording is a real backend that remembers its instances.
type recording struct {
	sandbox.Backend
	mu        sync.Mutex
	instances []sandbox.Instance
}

func (r *recording) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Instance, error) {
	instance, err := r.Backend.Start(ctx, spec)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.instances = append(r.instances, instance)
	}
	return instance, err
}

func (r *recording) alive() (alive []sandbox.Instance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, instance := range r.instances {
		if _, err := instance.Measure(); err == nil {
			alive = append(alive, instance)
		}
	}
	return alive
}

func newRecording(t *testing.T) (*recording, sandbox.Spec) {
	spec := sandbox.Spec{Image: sandboxtest.Image(t, "base"), MemoryBytes: 64 << 20, CPUs: 1, Pids: 8, DiskBytes: 1 << 20}
	gVisor, err := gvisor.New(gvisor.Config{Agent: sandboxtest.Agent(t), StateDir: t.TempDir()})
	if err != nil {
		sandboxtest.Missing(t, "%v", err)
	}
	t.Cleanup(func() { gVisor.Close() })
	return &recording{Backend: gVisor}, spec
}

func TestPool(t *testing.T) {
	backend, spec := newRecording(t)
	pool := sandbox.NewPool(backend, 1, slog.Default())
	use := func() (hit bool) {
		t.Helper()
		box, hit, err := pool.Take(t.Context(), spec)
		if err != nil {
			t.Fatal(err)
		}
		defer box.Destroy()
		result, err := box.Run(t.Context(), sandbox.Command{Argv: []string{"/bin/mkdir", "once"}, Dir: "/work", Wall: time.Minute, CPU: time.Minute, OutputBytes: 100})
		if err != nil || !result.Succeeded() {
			t.Fatalf("not a working, unused sandbox: %+v, %v", result, err)
		}
		return hit
	}

	use()
	if len(backend.alive()) > 0 {
		t.Error("a spec that was asked for once got a spare")
	}
	use()
	pool.Settle()
	if !use() {
		t.Error("no spare was waiting")
	}

	pool.Settle()
	for _, spare := range backend.alive() {
		spare.Destroy()
	}
	if use() {
		t.Error("a dead spare was handed out")
	}

	pool.Close()
	if len(backend.alive()) > 0 {
		t.Error("a spare outlived its pool")
	}
}

func TestAWaitingSpareWarmsUpOnlyIfItCan(t *testing.T) {
	const interpreter = `import os, sys
heard = []
while b"resume" not in heard:
    os.write(3, sys.argv[1].encode())
    heard.append(os.read(3, 64))
print(b" ".join(heard).decode(), end="")`
	backend, spec := newRecording(t)
	for paused, want := range map[string]string{"paused": "resume", "paused, can warm up": "warm up resume"} {
		spec.Warm = &sandbox.Warm{Argv: []string{"/usr/bin/python3", "-c", interpreter, paused}, Dir: "/"}
		pool := sandbox.NewPool(backend, 1, slog.Default())
		var heard []byte
		for range sandbox.TemplateAfter + 2 {
			pool.Settle()
			box, _, err := pool.Take(t.Context(), spec)
			if err != nil {
				t.Fatal(err)
			}
			if box.Warm() {
				result, _ := box.Run(t.Context(), sandbox.Command{Start: wire.StartResume, Wall: time.Minute, CPU: time.Minute, OutputBytes: 100})
				heard = result.Stdout
			}
			pool.Discard(box)
		}
		pool.Close()
		if string(heard) != want {
			t.Errorf("after %q the interpreter heard %q, want %q", paused, heard, want)
		}
	}
}

func TestSnapshotsStayWhileInUse(t *testing.T) {
	made := 0
	set := sandbox.NewBootSnapshots(t.TempDir(), func(context.Context, sandbox.Spec, string) error { made++; return nil }, slog.Default())
	demand := func(pids int) (snapshot *sandbox.Template[sandbox.BootSnapshot]) {
		for range sandbox.TemplateAfter {
			snapshot = set.Acquire(t.Context(), sandbox.Spec{Pids: pids})
		}
		return snapshot
	}
	first := demand(0)
	const others = 20
	for pids := 1; pids <= others; pids++ {
		demand(pids).Release()
	}
	if _, err := os.Stat(first.Source.Dir); err != nil {
		t.Errorf("a snapshot in use was removed: %v", err)
	}
	first.Release()
	if _, err := os.Stat(first.Source.Dir); err == nil {
		t.Error("a snapshot that was pushed out stayed")
	}
	if demand(0) != nil || made != others+1 {
		t.Errorf("made %d snapshots; one that was pushed out came straight back", made)
	}
}
