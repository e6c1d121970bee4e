package firecracker

import (
	"bufio"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/kiln/sandbox"
)

func TestCheckVersion(t *testing.T) {
	for banner, accepted := range map[string]bool{
		"Firecracker v1.16.1\n\nmore": true, "Jailer v1.17.0-dev\n": true, "Firecracker v2.0.0": true, "Firecracker v1.100.0": true,
		"Firecracker v1.16.0": false, "Firecracker v1.9.9": false, "Firecracker v0.25.2": false, "usage: other": false, "": false,
	} {
		if err := checkVersion(banner); (err == nil) != accepted {
			t.Errorf("%q: got %v", banner, err)
		}
	}
}

func TestSizeFor(t *testing.T) {
	good := sandbox.Spec{MemoryBytes: 256 * mib, DiskBytes: 100 * mib, CPUs: 1.5, Pids: 10}
	must(t, checkSpec(good))
	size := sizeFor(good)
	if size.vcpus != 2 || size.memoryMiB <= 356 || size.hostMemoryBytes() <= size.memoryMiB*mib {
		t.Errorf("%+v has no room for %+v", size, good)
	}
	for name, spoil := range map[string]func(*sandbox.Spec){
		"a GPU":         func(s *sandbox.Spec) { s.GPUs = 1 },
		"no CPU":        func(s *sandbox.Spec) { s.CPUs = 0 },
		"NaN CPUs":      func(s *sandbox.Spec) { s.CPUs = math.NaN() },
		"too many CPUs": func(s *sandbox.Spec) { s.CPUs = maxVCPUs + 1 },
		"no disk limit": func(s *sandbox.Spec) { s.DiskBytes = 0 },
	} {
		spec := good
		spoil(&spec)
		if checkSpec(spec) == nil {
			t.Errorf("a spec with %s was accepted", name)
		}
	}
}

func TestNoUserIDIsClaimedTwice(t *testing.T) {
	pool := uids{lockPath: filepath.Join(t.TempDir(), "lock"), first: 5000, count: 8}
	release := map[int]func() error{}
	for range pool.count {
		uid, claim, err := pool.claim()
		must(t, err)
		defer claim.Close()
		if release[uid] != nil || uid < pool.first || uid >= pool.first+pool.count {
			t.Fatalf("got %d, which is taken or out of range", uid)
		}
		release[uid] = claim.Close
	}
	if uid, _, err := pool.claim(); err == nil {
		t.Fatalf("got %d from an exhausted range", uid)
	}
	must(t, release[5003]())
	uid, claim, err := pool.claim()
	must(t, err)
	defer claim.Close()
	if uid != 5003 {
		t.Errorf("got %d, want the one released", uid)
	}
}

func TestLinkerCopiesOnlyWhatAVMCouldNotReadOrCouldChange(t *testing.T) {
	for mode, shared := range map[os.FileMode]bool{0o644: true, 0o600: false, 0o666: false} {
		dir := t.TempDir()
		links, source := &linker{dir: dir}, filepath.Join(dir, "source")
		must(t, errors.Join(os.WriteFile(source, []byte("content"), mode), os.Chmod(source, mode)))
		link := func(name string) os.FileInfo {
			must(t, links.link(source, filepath.Join(dir, name)))
			info, err := os.Stat(filepath.Join(dir, name))
			must(t, err)
			return info
		}
		original, err := os.Stat(source)
		must(t, err)
		first, second := link("first"), link("second")
		if os.SameFile(first, original) != shared || !os.SameFile(first, second) || first.Mode()&0o006 != 0o004 {
			t.Errorf("mode %o: got mode %o, same as the source: %t", mode, first.Mode(), os.SameFile(first, original))
		}
		must(t, os.WriteFile(source, []byte("newer content"), mode))
		if third := link("third"); third.Size() != int64(len("newer content")) {
			t.Errorf("mode %o: got the old content", mode)
		}
	}
}

func TestKillOnHangUp(t *testing.T) {
	lifeline, held, err := os.Pipe()
	must(t, err)
	defer lifeline.Close()
	child := exec.Command("sh", "-c", "trap '' HUP IO TERM; echo ready; exec sleep 300")
	child.Stdin = lifeline
	stdout, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	must(t, killOnHangUp(lifeline, child.Process.Pid))
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)

	must(t, held.Close())
	if err := child.Wait(); child.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Errorf("got %v, want SIGKILL", err)
	}
}

func TestInitramfsRefusesAnAgentThatCouldNotStart(t *testing.T) {
	dir := t.TempDir()
	text := filepath.Join(dir, "text")
	must(t, os.WriteFile(text, []byte("#!/bin/sh\n"), 0o755))
	for agent, want := range map[string]string{text: "not a Linux program", "/bin/sh": "linked dynamically"} {
		if err := writeInitramfs(filepath.Join(dir, "initramfs"), agent); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", agent, err, want)
		}
	}
}

func TestNewNamesWhatIsMissing(t *testing.T) {
	_, err := New(Config{Firecracker: filepath.Join(t.TempDir(), "absent")})
	if err == nil || !strings.Contains(err.Error(), "absent") || !strings.Contains(err.Error(), "make firecracker") {
		t.Errorf("got %v", err)
	}
}

// A clone's kernel has cached what it read of its template's drive.
func TestAnImageWithItsOwnersHasABootSnapshotOfItsOwn(t *testing.T) {
	backend := &Backend{config: Config{Firecracker: os.DevNull, Kernel: os.DevNull}}
	keys := map[string]bool{}
	for _, rootFS := range []string{"root.erofs", "root.erofs.owned", "root.erofs"} {
		template, err := backend.templateFor(sandbox.Spec{Image: sandbox.Image{Digest: "sha256:same", RootFS: rootFS}})
		must(t, err)
		keys[template.Key()] = true
	}
	if len(keys) != 2 {
		t.Errorf("two roots have %d boot snapshots", len(keys))
	}
}
