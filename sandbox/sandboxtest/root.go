package sandboxtest

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

func (s suite) rootAndDisk(t *testing.T) {
	t.Run("NeedsAskingFor", s.rootNeedsAskingFor)
	if !s.Root {
		for _, change := range []func(*sandbox.Spec){func(spec *sandbox.Spec) { spec.Root = true }, func(spec *sandbox.Spec) { spec.Disk = true }} {
			spec := s.spec()
			change(&spec)
			if started, err := sandbox.Start(t.Context(), s.Backend, spec); err == nil {
				t.Errorf("%+v was not refused (destroying it: %v)", spec, started.Destroy())
			}
		}
		return
	}
	t.Run("DiskWithoutRoot", s.diskWithoutRoot)
	t.Run("ChangesWithoutRoot", s.changesOnDisk)
	s.image, s.asRoot = WithOwners(t, s.image), true
	t.Run("WithoutDisk", s.rootWithoutDisk)
	t.Run("Administration", s.administration)
	t.Run("Changes", s.changes)
	t.Run("Layer", s.layerOfChanges)
	t.Run("SharedLayers", s.sharedLayers)
	t.Run("ChangesOfOwners", s.changesAsRoot)
	t.Run("Privileges", s.rootPrivileges)
	t.Run("DiskIsNotMemory", s.diskIsNotMemory)
	t.Run("AgentAttacked", s.agentAttacked)
	t.Run("HostIsOutOfReach", s.hostIsOutOfReach)
	t.Run("NothingCarriesOver", s.nothingCarriesOver)
	t.Run("TimeLimits", s.timeLimits)
	t.Run("OutputLimit", s.outputLimit)
	t.Run("PidLimit", s.pidLimit)
	t.Run("MemoryLimit", s.memoryLimit)
	t.Run("Checkpoint", s.checkpoint)
	t.Run("NothingIsLeft", s.nothingIsLeft)
}

func (s suite) rootNeedsAskingFor(t *testing.T) {
	b := s.start(t)
	for _, user := range []string{"root", "0", "nobody"} {
		if _, refused := errors.AsType[*sandbox.RefusedError](b.SetUser(t.Context(), user)); !refused {
			t.Errorf("the user %s was not refused", user)
		}
	}
	b.expect(bash("id -u; find /usr/bin -perm /6000; sudo -n true 2>/dev/null || echo refused"), "1000\nrefused")
}

func (s suite) diskWithoutRoot(t *testing.T) {
	spec := s.spec()
	spec.Disk = true
	b := s.startWith(t, spec)
	b.expect(bash("id -u; mkdir /new && echo x >>/etc/hostname && rm /usr/bin/curl && touch /work/a /tmp/a ~/a && grep CapEff /proc/self/status | cut -f2"), "1000\n0000000000000000")
}

func (s suite) rootWithoutDisk(t *testing.T) {
	spec := s.spec()
	spec.Disk, spec.Writable = false, []string{"/etc"}
	b := s.startWith(t, spec)
	b.expect(bash("id -u; touch /usr/x 2>&1 | grep -o Read-only; touch ~/a /work/a /etc/a; stat -c %U /etc /etc/a /etc/hosts"), "0\nRead-only\nroot\nroot\nroot")
}

func (s suite) administration(t *testing.T) {
	b := s.start(t)
	b.expect(bash("echo $HOME; stat -c '%U:%G %a' /etc/shadow /usr/bin/su /work /tmp"), "/root\nroot:shadow 640\nroot:root 4755\nsandbox:sandbox 755\nroot:root 1777")
	b.expect(bash(`PATH=$PATH:/usr/sbin; mkdir -p pkg/DEBIAN pkg/usr/bin; printf '#!/bin/sh\necho hello' >pkg/usr/bin/greet; chmod 755 pkg/usr/bin/greet
		printf 'Package: greet\nVersion: 1\nArchitecture: all\nMaintainer: kiln\nDescription: a test\n' >pkg/DEBIAN/control
		dpkg-deb -Znone --build pkg greet.deb >/dev/null && dpkg --install greet.deb >/dev/null && greet`), "hello")
	b.expect(bash(`PATH=$PATH:/usr/sbin; useradd --create-home --groups adm ada && echo 'ada ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ada
		install -m 640 -g adm /dev/null /for-adm; touch /owned; chown ada /owned; stat -c %U /owned; su ada -c 'id -un'; su sandbox -c 'id -un'`), "ada\nada\nsandbox")

	b.setUser("ada")
	b.expect(bash("echo $HOME; id -Gn; sudo -n id -u; cat /etc/shadow 2>&1 | grep -o denied"), "/home/ada\nada adm\n0\ndenied")
	_, err := b.ReadFile(t.Context(), "/for-adm", 1)
	check(t, err)
	check(t, b.WriteFile(t.Context(), "/home/ada/file", 0o644, nil))
	b.expect(bash("stat -c %U ~/file"), "ada")
	b.setUser("")
	b.expect(bash("id -un; touch /etc/x 2>&1 | grep -o denied"), "sandbox\ndenied")
	b.setUser("4242")
	b.expect(bash("id -u; touch ~/mine"), "4242")
	if _, refused := errors.AsType[*sandbox.RefusedError](b.SetUser(t.Context(), "absent")); !refused {
		t.Error("a user that the image lacks was not refused")
	}
}

func (s suite) rootPrivileges(t *testing.T) {
	b := s.start(t)
	b.expect(bash(`try() { "$@" 2>/dev/null && echo "allowed: $*"; }
		try mount -t tmpfs none /mnt; try umount /proc; try mknod /disk b 254 0; try unshare --user true; try unshare --mount true
		(ulimit -u 9 || echo not lowered; try ulimit -Hu 10); try touch `+wire.AgentDir+`/x; true`), "")
	b.expect(python("import ctypes; print(ctypes.CDLL(None).ptrace(16, 1, 0, 0))"), "-1")
}

func (s suite) diskIsNotMemory(t *testing.T) {
	spec := s.spec()
	spec.DiskBytes = 3 * memoryBytes
	b := s.startWith(t, spec)
	size := strconv.Itoa(memoryBytes * 3 / 4)
	if got := b.run(bash("for d in /opt /work /tmp; do head -c " + size + " /dev/zero >$d/big || exit; done")); !got.Succeeded() || got.PeakMemoryBytes > memoryBytes/2 {
		t.Fatalf("files larger than the memory, at a peak of %d: %s", got.PeakMemoryBytes, summary(got))
	}
	if full := b.run(bash("head -c " + strconv.Itoa(memoryBytes) + " /dev/zero >/var/more")); !strings.Contains(string(full.Stderr), "No space left") {
		t.Errorf("past the disk limit: %s", summary(full))
	}
	b.expect(bash("rm /var/more /tmp/big; head -c 1000000 /dev/zero >/var/again; wc -c </opt/big"), size)
}

// agentAttacked checks that the host ends a command in time, whatever root does to the agent.
func (s suite) agentAttacked(t *testing.T) {
	for name, attack := range map[string]string{
		"killed":    "kill -KILL 1",
		"stopped":   "kill -STOP 1",
		"signalled": "kill -SEGV 1",
		"replaced":  "mv " + wire.AgentDir + " /old; mkdir " + wire.AgentDir + "; cp /bin/true " + wire.AgentPath,
		"jammed":    `for fd in /proc/1/fd/*; do (timeout 0.1 yes >$fd) & done`,
	} {
		t.Run(name, func(t *testing.T) {
			b := s.start(t)
			command := bash("{ " + attack + "; } 2>/dev/null; sleep 1000000")
			command.Wall = Scaled(time.Second)
			if got := b.run(command); got.Limit == "" && !got.Crashed {
				t.Errorf("the command got away: %s", summary(got))
			}
			b.destroy()
			if left := s.Traces(t); len(left) > 0 {
				t.Errorf("left on the host: %q", left)
			}
		})
	}
}
