package sandboxtest

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/wire"
)

// layerOfChanges checks that a sandbox with a layer has the files of the sandbox that the layer was made of, and the same bounds.
func (s suite) layerOfChanges(t *testing.T) {
	if _, mounts := s.Backend.(sandbox.LayerMounter); !mounts {
		t.Skip("the backend mounts no layers")
	}
	spec := s.spec()
	if !spec.Disk {
		spec.Writable = []string{"/etc", "/sbin"} // The second is a symbolic link.
	}
	first := s.startWith(t, spec)
	first.output(bash(changesScript + `
		rm fifo /sbin/ldconfig; mkdir many; touch many/{1..600} many/'#' empty; cp /usr/bin/id tool`))
	if s.asRoot {
		first.output(bash("chown 7:8 deep/er; chown 7 tool; chmod 4755 tool"))
	}
	saved := writeFile(t, func(file *os.File) error { return layer.WriteChanges(t.Context(), file, first.saveChanges(), spec) })
	const probe = "./tool -u; ls /sbin/ | cksum; grep ^Cap /proc/self/status; touch /usr/x " + wire.AgentDir + "/x 2>&1; ls -A " + wire.SupportDir + "/.{layers/*,disk}/* 2>&1; true"
	want, probed := first.output(describeFiles), first.output(bash(probe))
	first.destroy()

	// The second sandbox does not see what the first changed.
	spec.Layers = []string{saved}
	for range 2 {
		b := s.startWith(t, spec)
		b.expectFiles(want)
		b.expect(bash(probe), probed)
		b.expect(bash("set -e; mv deep moved; echo more >>moved/er/file; rm -r many /tmp/old; echo x >/etc/issue; echo x >>/dev/shm/shared; cat moved/er/file"), "text\nmore")
		if full := b.run(bash("head -c " + strconv.Itoa(diskBytes+1) + " /dev/zero >full")); !strings.Contains(string(full.Stderr), "No space left") {
			t.Errorf("past the disk limit: %s", summary(full))
		}
		b.destroy()
	}
	if left := s.Traces(t); len(left) > 0 {
		t.Errorf("left on the host: %q", left)
	}
}
