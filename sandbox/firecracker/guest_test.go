package firecracker

import (
	"bytes"
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// guestSpec is the spec that checkGuest expects.
func guestSpec(t *testing.T) sandbox.Spec {
	t.Helper()
	spec := testSpec(t)
	spec.Writable = []string{"/usr/share"}
	return spec
}

// checkGuest holds the guest kernel and init to their part, under any hypervisor.
func checkGuest(t *testing.T, box *sandbox.Sandbox) {
	must(t, box.Ping(t.Context())) // The pool drops a waiting spare that fails this.
	for _, check := range []struct{ name, script, want string }{
		{"identity", "id -u; id -g; uname -n", "1000 1000 sandbox"},
		{"privileges", "grep -E '^(Cap(Prm|Eff|Bnd)|NoNewPrivs)' /proc/self/status | cut -f2", "0000000000000000 0000000000000000 0000000000000000 1"},
		{"no user namespaces", "unshare --user true 2>&1 | grep -o 'unshare failed'", "unshare failed"},
		{"descriptors", "ls /proc/$$/fd", "0 1 2"},
		{"devices", "ls /dev", "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero"},
		{"network cards", "ls /sys/class/net", "lo"},
		{"read-only root", "touch /etc/new 2>&1 | grep -o Read-only; cat /sys/block/vda/ro", "Read-only 1"},
		{"writable path", "echo kept >/usr/share/new && cat /usr/share/new", "kept"},
		{"limits", "cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); cat memory.max pids.max; test -w memory.max || echo fixed", "67108864 24 fixed"},
		{"scratch size", "for dir in /work /tmp /dev/shm /home/sandbox; do echo $(($(stat -f -c '%b*%S' $dir))); done", "8388608 8388608 8388608 8388608"},
		{"python", `python3 -c '
import errno, multiprocessing, os, socket
for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
    server = socket.create_server((host, 0), family=family)
    socket.create_connection(server.getsockname()[:2]).send(b"up")
    print(server.accept()[0].recv(2).decode())
multiprocessing.Lock(), os.openpty()
try:
    socket.socket(socket.AF_VSOCK)
except OSError as error:
    print(errno.errorcode[error.errno])
'`, "up up EAFNOSUPPORT"},
	} {
		t.Run(check.name, func(t *testing.T) {
			if got := shell(t, box, check.script); got != check.want {
				t.Errorf("got %q, want %q", got, check.want)
			}
		})
	}

	t.Run("clock", func(t *testing.T) {
		seconds, err := strconv.ParseInt(shell(t, box, "date +%s"), 10, 64)
		must(t, err)
		// A guest has no other source of the date under QEMU.
		if off := time.Since(time.Unix(seconds, 0)).Abs(); off > testTimeout {
			t.Errorf("the clock is off by %s", off)
		}
	})
	t.Run("bytes pass both ways", func(t *testing.T) {
		command := script("cat")
		command.Stdin = make([]byte, mib)
		_, _ = rand.Read(command.Stdin)
		result, err := box.Run(t.Context(), command)
		must(t, err)
		if !bytes.Equal(result.Stdout, command.Stdin) {
			t.Errorf("got %d bytes that differ from the %d sent", len(result.Stdout), len(command.Stdin))
		}
	})
	t.Run("CPU limit", func(t *testing.T) {
		command := script("while :; do :; done")
		command.CPU = 300 * time.Millisecond
		result, err := box.Run(t.Context(), command)
		must(t, err)
		if result.Limit != wire.LimitCPU || result.CPU < command.CPU {
			t.Errorf("got limit %q after %s", result.Limit, result.CPU)
		}
	})
	t.Run("memory limit", func(t *testing.T) {
		result, err := box.Run(t.Context(), script("dd if=/dev/zero of=/dev/null bs=48M count=1"))
		must(t, err)
		if !result.Succeeded() || result.PeakMemoryBytes < 48*mib {
			t.Errorf("within the limit: got limit %q at %d bytes", result.Limit, result.PeakMemoryBytes)
		}
		result, err = box.Run(t.Context(), script("dd if=/dev/zero of=/dev/null bs=80M count=1"))
		must(t, err)
		if result.Limit != wire.LimitMemory || !box.Alive() {
			t.Errorf("over the limit: got limit %q, sandbox alive: %t", result.Limit, box.Alive())
		}
	})
}
