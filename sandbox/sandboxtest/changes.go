package sandboxtest

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// changesScript makes one change of each kind, in the scratch directories and in /etc.
const changesScript = `set -e
	mkdir -p deep/er locked; echo text >deep/er/file; ln deep/er/file hard; ln -s /absent soft; mkfifo fifo
	echo hidden >locked/file; chmod 0 locked/file; chmod 500 locked; printf x >$'not-utf8-\xff'
	head -c 300000 /dev/urandom >/home/sandbox/large; touch -d @1000000000.5 /tmp/old /dev/shm/shared
	echo more >>/etc/debian_version; rm /etc/issue; rm -r /etc/apt/apt.conf.d; rm -r /etc/skel; echo file >/etc/skel
	rm /etc/issue.net; mkdir /etc/issue.net; chmod 600 /etc/profile; echo deep >>/etc/dpkg/origins/debian`

// describeFiles prints all that should be the same after changes are applied. Docker makes /etc/mtab as root
// just before the agent starts, so it may count as a change, and then comes back as the job's.
var describeFiles = bash(`dirs="/work /home/sandbox /tmp /dev/shm /etc"
	find $dirs ! -type d ! -path /etc/mtab -printf '%p %y %m %U:%G %n %s %l\n' | sort; find $dirs -type d -printf '%p %m %U:%G\n' | sort
	find /work /tmp -printf '%p %T@\n' | sort; cat hard /etc/debian_version /etc/dpkg/origins/debian; cksum /home/sandbox/large`)

// expectFiles reports the lines in which describeFiles differs from want.
func (b box) expectFiles(want string) {
	b.t.Helper()
	got, wanted := strings.Split(b.output(describeFiles), "\n"), strings.Split(want, "\n")
	if slices.Equal(got, wanted) {
		return
	}
	without := func(lines, others []string) []string {
		return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
	}
	b.t.Errorf("the files differ:\n got: %q\nwant: %q", without(got, wanted), without(wanted, got))
}

func (b box) saveChanges(without ...string) *bytes.Buffer {
	b.t.Helper()
	var saved bytes.Buffer
	check(b.t, b.SaveChanges(b.t.Context(), &saved, without...))
	return &saved
}

// startFrom starts a sandbox, and applies changes to it.
func (s suite) startFrom(t *testing.T, spec sandbox.Spec, changes *bytes.Buffer) box {
	t.Helper()
	b := s.startWith(t, spec)
	check(t, b.ApplyChanges(t.Context(), changes))
	return b
}

func (s suite) changes(t *testing.T) {
	spec := s.spec()
	if !spec.Disk {
		spec.Writable = []string{"/etc"}
	}
	s.checkChanges(t, spec)
}

func (s suite) changesOnDisk(t *testing.T) {
	spec := s.spec()
	spec.Disk = true
	s.checkChanges(t, spec)
}

func (s suite) checkChanges(t *testing.T, spec sandbox.Spec) {
	first := s.startWith(t, spec)
	first.output(bash(changesScript))
	saved, withoutTemp := first.saveChanges(), first.saveChanges(wire.TempDir, wire.ShmDir)
	want := first.output(describeFiles)
	first.destroy()
	if saved.Len() > 1<<20 {
		t.Errorf("300 kB of changes were saved in %d bytes", saved.Len())
	}

	// What was applied counts as changed, so a copy of a copy is whole.
	second := s.startFrom(t, spec, saved)
	second.expectFiles(want)
	saved = second.saveChanges()
	second.destroy()
	third := s.startFrom(t, spec, saved)
	third.expectFiles(want)
	third.expect(bash("chmod 400 locked/file; cat locked/file"), "hidden")
	third.destroy()

	s.startFrom(t, spec, withoutTemp).expect(bash("find /tmp /dev/shm -mindepth 1; cat hard"), "text")
}

func (s suite) changesAsRoot(t *testing.T) {
	first := s.start(t)
	first.output(bash(`PATH=$PATH:/usr/sbin; set -e; useradd --create-home ada; install -o ada -g adm -m 6750 /usr/bin/id /usr/local/bin/as-ada
		ln /usr/local/bin/as-ada /as-ada; ln -s /etc /link; chown -h ada /link; rm /usr/bin/curl; chown ada /var/lib/dpkg/status`))
	saved := first.saveChanges()
	first.destroy()
	second := s.startFrom(t, s.spec(), saved)
	second.expect(bash("stat -c '%U:%G %a %h' /as-ada /link /var/lib/dpkg/status; stat -c %U /home/ada; /as-ada -un; test ! -e /usr/bin/curl"),
		"ada:adm 6750 2\nada:root 777 1\nada:root 644 1\nada\nada")
	second.setUser("ada")
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

// changesThatFail checks that the sandbox survives each way in which saving or applying can fail.
func (s suite) changesThatFail(t *testing.T) {
	b := s.start(t)
	b.output(bash("head -c 3000000 /dev/zero >file"))
	saved, full := b.saveChanges(), errors.New("the host's disk is full")
	if err := b.SaveChanges(t.Context(), failingWriter{full}); !errors.Is(err, full) {
		t.Errorf("with a writer that fails: %v", err)
	}
	b.output(bash("truncate -s 100G sparse"))
	if err := b.SaveChanges(t.Context(), io.Discard); !errors.Is(err, sandbox.ErrTooManyChanges) {
		t.Errorf("with a sparse file: %v", err)
	}
	b.expect(bash("echo alive"), "alive")
	b.destroy()

	spec := s.spec()
	spec.DiskBytes = 1 << 20
	small := s.startWith(t, spec)
	if refused, ok := errors.AsType[*sandbox.RefusedError](small.ApplyChanges(t.Context(), saved)); !ok || !strings.Contains(refused.Reason, "no space") {
		t.Errorf("with too small a disk: %v", refused)
	}
	if _, ok := errors.AsType[*sandbox.RefusedError](small.ApplyChanges(t.Context(), strings.NewReader("not a tar"))); !ok {
		t.Error("damaged changes were not refused")
	}
	small.expect(bash("echo alive"), "alive")
}
