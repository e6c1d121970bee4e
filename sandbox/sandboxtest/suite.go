package sandboxtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// Subject is a backend under test.
type Subject struct {
	Backend sandbox.Backend
	// Root says that the backend offers root and a disk. If it does not, it must refuse them.
	Root bool
	// MemoryKillsAll says that a command which passes the memory limit takes even a long-lived sandbox with it.
	MemoryKillsAll bool
	// Traces lists all that the backend's sandboxes have on the host at this
	// moment: processes, cgroups, mounts, files. It leaves out what the backend
	// keeps for itself, such as snapshots.
	Traces func(t *testing.T) []string
}

// Run holds a backend to the promises that every backend makes. It starts one sandbox at a time.
func Run(t *testing.T, subject Subject) {
	t.Helper()
	s := suite{Subject: subject, image: Image(t, "base")}
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"Streams", s.streams},
		{"Exits", s.exits},
		{"Files", s.files},
		{"OneFile", s.oneFile},
		{"MergeTree", s.mergeTree},
		{"Reset", s.reset},
		{"Privileges", s.privileges},
		{"AgentIsOutOfReach", s.agentIsOutOfReach},
		{"FileSystem", s.fileSystem},
		{"Writable", s.writable},
		{"Changes", s.changes},
		{"Layer", s.layerOfChanges},
		{"SharedLayers", s.sharedLayers},
		{"ChangesThatFail", s.changesThatFail},
		{"HostIsOutOfReach", s.hostIsOutOfReach},
		{"Proxy", s.proxy},
		{"OwnServers", s.ownServers},
		{"NothingCarriesOver", s.nothingCarriesOver},
		{"TimeLimits", s.timeLimits},
		{"OutputLimit", s.outputLimit},
		{"ALimitKillsWhatTheCommandStarted", s.aLimitKillsWhatTheCommandStarted},
		{"SoftLimits", s.softLimits},
		{"PidLimit", s.pidLimit},
		{"MemoryLimit", s.memoryLimit},
		{"Cancel", s.cancel},
		{"Interrupt", s.interrupt},
		{"LiveProcesses", s.liveProcesses},
		{"LiveWallLimit", s.liveWallLimit},
		{"LiveOutput", s.liveOutput},
		{"Terminal", s.terminal},
		{"LiveFiles", s.liveFiles},
		{"LiveWatch", s.liveWatch},
		{"PortsAndBackgroundNetwork", s.portsAndBackgroundNetwork},
		{"OneCommandDiesForMemory", s.oneCommandDiesForMemory},
		{"Checkpoint", s.checkpoint},
		{"Root", s.rootAndDisk},
		{"NothingIsLeft", s.nothingIsLeft},
	} {
		t.Run(test.name, test.run)
	}
}

type suite struct {
	Subject
	image sandbox.Image
	// asRoot runs the tests as root, in sandboxes with a disk.
	asRoot bool
}

const (
	memoryBytes = 128 << 20
	diskBytes   = 16 << 20
	pids        = 32
)

func (s suite) spec() sandbox.Spec {
	return sandbox.Spec{Image: s.image, MemoryBytes: memoryBytes, CPUs: 1, Pids: pids, DiskBytes: diskBytes, Root: s.asRoot, Disk: s.asRoot}
}

// box is a sandbox that fails its test on any error.
type box struct {
	*sandbox.Sandbox
	t *testing.T
}

func (s suite) start(t *testing.T) box {
	t.Helper()
	return s.startWith(t, s.spec())
}

func (s suite) startWith(t *testing.T, spec sandbox.Spec) box {
	t.Helper()
	started, err := sandbox.Start(t.Context(), s.Backend, spec)
	if err != nil {
		t.Fatal(err)
	}
	b := box{Sandbox: started, t: t}
	t.Cleanup(b.destroy)
	if s.asRoot {
		b.setUser("root")
	}
	return b
}

func (b box) setUser(user string) {
	b.t.Helper()
	check(b.t, b.SetUser(b.t.Context(), user))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b box) destroy() {
	if err := b.Destroy(); err != nil {
		b.t.Error(err)
	}
}

// bash returns a command with limits that it is not meant to reach.
func bash(script string) sandbox.Command {
	return sandbox.Command{
		Argv: []string{"bash", "-c", script},
		Env:  []string{"PATH=/usr/bin:/bin", "HOME=" + wire.HomeDir, "LANG=C.UTF-8"},
		Dir:  wire.WorkDir,
		Wall: Scaled(time.Minute), CPU: Scaled(time.Minute), OutputBytes: 8 << 20,
	}
}

func python(code string) sandbox.Command {
	command := bash("")
	command.Argv = []string{"python3", "-c", code}
	return command
}

func (b box) run(command sandbox.Command) sandbox.Result {
	b.t.Helper()
	result, err := b.Run(b.t.Context(), command)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// output returns the trimmed stdout of a command that must succeed.
func (b box) output(command sandbox.Command) string {
	b.t.Helper()
	result := b.run(command)
	if !result.Succeeded() {
		b.t.Fatalf("%q failed: %s", command.Argv, summary(result))
	}
	return strings.TrimSpace(string(result.Stdout))
}

func (b box) expect(command sandbox.Command, want string) {
	b.t.Helper()
	if got := b.output(command); got != want {
		b.t.Errorf("%q printed %q, want %q", command.Argv, got, want)
	}
}

func (b box) put(files ...sandbox.File) {
	b.t.Helper()
	if err := b.Put(b.t.Context(), wire.WorkDir, files); err != nil {
		b.t.Fatal(err)
	}
}

// countSleepers prints how many sleep processes there are.
var countSleepers = bash("cat /proc/[0-9]*/comm | grep -cx sleep || true")

func summary(r sandbox.Result) string {
	return fmt.Sprintf("limit=%q crashed=%t start=%q code=%d signal=%d stdout=%.300q stderr=%.600q",
		r.Limit, r.Crashed, r.StartError, r.Code, r.Signal, r.Stdout, r.Stderr)
}
