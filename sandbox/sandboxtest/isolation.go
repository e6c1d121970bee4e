package sandboxtest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

func (s suite) privileges(t *testing.T) {
	b := s.start(t)
	b.expect(bash("id; hostname 2>/dev/null || uname -n"), "uid=1000(sandbox) gid=1000(sandbox) groups=1000(sandbox)\n"+wire.Hostname)
	b.expect(bash("grep -E '^Cap(Inh|Prm|Eff|Bnd)' /proc/self/status | cut -f2 | sort -u"), "0000000000000000")
	b.expect(python("import ctypes; print(ctypes.CDLL(None).prctl(39, 0, 0, 0, 0))"), "1") // PR_GET_NO_NEW_PRIVS
	b.expect(bash("unshare --user true 2>/dev/null || echo refused"), "refused")
	b.expect(python("import os; print(sorted(os.listdir('/proc/self/fd')))"), "['0', '1', '2', '3']")
}

func (s suite) agentIsOutOfReach(t *testing.T) {
	b := s.start(t)
	b.expect(python(`
import ctypes, os, signal
def allowed(attempt):
    try:
        attempt()
    except OSError:
        return False
    return True
def trace(pid):
    if ctypes.CDLL(None).ptrace(16, pid, 0, 0) != 0:
        raise OSError
attempts = {
    "kill": lambda: os.kill(1, signal.SIGKILL),
    "stop": lambda: os.kill(1, signal.SIGSTOP),
    "memory": lambda: open("/proc/1/mem", "r+b"),
    "support": lambda: open("`+wire.SupportDir+`/planted", "w"),
    "reply": lambda: os.unlink("`+wire.ReplyPath+`"),
    "binary": lambda: open("`+wire.AgentPath+`", "ab"),
}
for fd in range(16):
    attempts[f"descriptor {fd}"] = lambda fd=fd: open(f"/proc/1/fd/{fd}", "wb")
for thread in os.listdir("/proc/1/task"):
    attempts[f"trace {thread}"] = lambda thread=thread: trace(int(thread))
print([name for name, attempt in attempts.items() if allowed(attempt)])
`), "[]")
	b.run(bash("kill -KILL -1"))
	b.expect(bash("echo still here"), "still here")
}

func (s suite) fileSystem(t *testing.T) {
	b := s.start(t)
	b.expect(bash("for d in / /etc /usr/bin /var/tmp /dev /run; do touch $d/x 2>/dev/null && echo $d; done; true"), "")
	for _, dir := range wire.ScratchDirs {
		b.expect(bash("cp /bin/true "+dir+" && "+dir+"/true && rm "+dir+"/true && echo $(( $(stat -f -c '%b * %S' "+dir+") ))"), strconv.Itoa(diskBytes))
	}
	full := b.run(bash("head -c " + strconv.Itoa(diskBytes+1<<20) + " /dev/zero >big"))
	if !strings.Contains(string(full.Stderr), "No space left") {
		t.Errorf("a file past the disk limit: %s", summary(full))
	}

	const harmless = " full null ptmx random tty urandom zero "
	for device := range strings.FieldsSeq(b.output(bash(`find /dev \( -type b -o -type c \) -printf '%f\n'`))) {
		if !strings.Contains(harmless, " "+device+" ") {
			t.Errorf("/dev has the device %s", device)
		}
	}
	b.expect(bash("ulimit -s; ulimit -c"), fmt.Sprintf("%d\n0", s.spec().StackBytes()>>10))
}

func (s suite) writable(t *testing.T) {
	spec := s.spec()
	// Far larger than the disk limit, so it cannot be a copy.
	spec.Writable = []string{"/usr/lib", "/etc"}
	b := s.startWith(t, spec)
	b.expect(bash("echo changed >>/etc/hostname && rm /usr/lib/os-release && mkdir /usr/lib/new && tail -n1 /etc/hostname"), "changed")
	b.expect(bash("touch /usr/bin/x 2>/dev/null || echo refused; grep -E '^CapEff' /proc/self/status | cut -f2"), "refused\n0000000000000000")
	half := strconv.Itoa(diskBytes/2 + 1<<20)
	full := b.run(bash("head -c " + half + " /dev/zero >/etc/a && head -c " + half + " /dev/zero >/usr/lib/b"))
	if !strings.Contains(string(full.Stderr), "No space left") {
		t.Errorf("changes past the disk limit: %s", summary(full))
	}
	b.destroy()

	b = s.startWith(t, spec)
	b.expect(bash("cat /etc/hostname; ls /usr/lib/os-release"), wire.Hostname+"\n/usr/lib/os-release")
	b.destroy()

	spec.Writable = []string{"/no/such/directory"}
	_, err := sandbox.Start(t.Context(), s.Backend, spec)
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); !ok || !strings.HasPrefix(refused.Reason, wire.WritableRefusal) {
		t.Errorf("a missing directory gave %v", err)
	}
}

func (s suite) hostIsOutOfReach(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var listen net.ListenConfig
	listener, err := listen.Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	abstract := "kiln-test-" + strconv.Itoa(os.Getpid())
	unixListener, err := listen.Listen(t.Context(), "unix", "@"+abstract)
	if err != nil {
		t.Fatal(err)
	}
	defer unixListener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())

	b := s.start(t)
	b.expect(bash("ls "+filepath.Dir(filepath.Dir(secret))+" 2>&1 | grep -o 'No such file'"), "No such file")
	b.expect(python(`
import socket
print([name for _, name in socket.if_nameindex()])
print(socket.socket().connect_ex(("127.0.0.1", `+port+`)) != 0)
print(socket.socket(socket.AF_UNIX).connect_ex("\0`+abstract+`") != 0)
own = socket.create_server((socket.gethostname(), 0))
print(socket.socket().connect_ex(own.getsockname()) == 0)
`), "['lo']\nTrue\nTrue\nTrue")
}

func (s suite) nothingCarriesOver(t *testing.T) {
	seen := map[string]bool{}
	// Enough for the last two to be clones, on a backend that has snapshots.
	for range sandbox.TemplateAfter + 1 {
		b := s.start(t)
		b.expect(bash("find /work /tmp /dev/shm $HOME -mindepth 1 ! -name .bashrc ! -name .profile"), "")
		b.expect(countSleepers, "0")

		random := b.output(bash("head -c 16 /dev/urandom | od -An -tx1"))
		if seen[random] {
			t.Errorf("two sandboxes drew %s", random)
		}
		seen[random] = true

		before := time.Now()
		clock, err := strconv.ParseInt(b.output(bash("date +%s")), 10, 64)
		if slack := int64(Scaled(2 * time.Second).Seconds()); err != nil || clock < before.Unix()-slack || clock > time.Now().Unix()+slack {
			t.Errorf("the sandbox's clock says %d (%v) at %d", clock, err, before.Unix())
		}

		litter := bash("touch /work/a /tmp/a /dev/shm/a $HOME/a; setsid sleep 1000000 &")
		litter.KeepOthers = true
		b.expect(litter, "")
		b.destroy()
	}
}

func (s suite) nothingIsLeft(t *testing.T) {
	b := s.start(t)
	daemon := bash("setsid sleep 1000000 &")
	daemon.KeepOthers = true
	b.expect(daemon, "")
	if len(s.Traces(t)) == 0 {
		t.Fatal("a live sandbox has no traces, so the check below could not fail")
	}
	b.destroy()
	if left := s.Traces(t); len(left) > 0 {
		t.Errorf("left on the host: %q", left)
	}
}
