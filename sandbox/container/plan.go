package container

import (
	_ "embed"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

//go:embed zygote.py
var zygoteSource string

// plan tells a zygote how to make each copy of itself the container that ociSpec describes.
// It has no booleans or nulls, so its JSON is also Python.
type plan struct {
	// Clone is the number of that system call.
	Clone    int    `json:"clone"`
	IDMap    string `json:"id_map"`
	Hostname string `json:"hostname"`
	// Sysctls maps paths to their values.
	Sysctls map[string]string `json:"sysctls"`
	// Support names the directories in SupportDir, which a copy shares with the zygote, read-only.
	SupportDir string   `json:"support_dir"`
	Support    []string `json:"support"`
	// Mounts has the arguments of each call to mount.
	Mounts [][5]any `json:"mounts"`
	// Filter is a seccomp program, in hexadecimal.
	Filter            string            `json:"filter"`
	AgentCapabilities []int             `json:"agent_capabilities"`
	AgentArgv         []string          `json:"agent_argv"`
	AgentEnv          map[string]string `json:"agent_env"`
	Pids              int               `json:"pids"`
	UID               int               `json:"uid"`
	GID               int               `json:"gid"`
}

// zygoteScript returns zygote.py with the plan for containers like the one described.
func zygoteScript(container *specs.Spec, spec sandbox.Spec) ([]byte, error) {
	filter, err := closingFilter()
	if err != nil {
		return nil, err
	}
	p := plan{
		Clone: unix.SYS_CLONE, IDMap: fmt.Sprint("0 0 ", idCount), Hostname: container.Hostname, Sysctls: map[string]string{},
		SupportDir: wire.SupportDir, Support: []string{}, Mounts: mountCalls(container), Filter: hex.EncodeToString(filter),
		AgentCapabilities: []int{unix.CAP_KILL, unix.CAP_SETGID, unix.CAP_SETUID, unix.CAP_SETPCAP},
		AgentArgv:         append(slices.Clone(container.Process.Args), "-paused"), AgentEnv: map[string]string{},
		Pids: spec.Pids, UID: wire.JobUID, GID: wire.JobGID,
	}
	for name, value := range container.Linux.Sysctl {
		p.Sysctls["/proc/sys/"+strings.ReplaceAll(name, ".", "/")] = value
	}
	for _, setting := range container.Process.Env {
		name, value, _ := strings.Cut(setting, "=")
		p.AgentEnv[name] = value
	}
	for _, file := range spec.Warm.Support {
		if dir, _, _ := strings.Cut(file.Path, "/"); !slices.Contains(p.Support, dir) {
			p.Support = append(p.Support, dir)
		}
	}
	literal, err := json.Marshal(p)
	return fmt.Appendf(nil, "%s\nPLAN = %s\n", zygoteSource, literal), err
}

// sharedMounts are those that a copy keeps from its zygote. No job can write to them.
var sharedMounts = []string{"/sys", "/dev", wire.AgentDir}

var mountFlags = map[string]int{"nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC, "ro": unix.MS_RDONLY}

// mountCalls makes the container's other mounts anew, and covers the same paths in /proc as crun would.
func mountCalls(container *specs.Spec) (calls [][5]any) {
	for _, mount := range container.Mounts {
		if slices.Contains(sharedMounts, mount.Destination) {
			continue
		}
		flags, data := 0, []string{}
		for _, option := range mount.Options {
			if flag, isFlag := mountFlags[option]; isFlag {
				flags |= flag
			} else {
				data = append(data, option)
			}
		}
		calls = append(calls, [5]any{mount.Source, mount.Destination, mount.Type, flags, strings.Join(data, ",")})
	}
	const readOnly = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	for _, path := range slices.DeleteFunc(slices.Concat(container.Linux.MaskedPaths, container.Linux.ReadonlyPaths), outsideProc) {
		info, err := os.Stat(path)
		switch {
		case err != nil: // This kernel lacks it.
		case slices.Contains(container.Linux.ReadonlyPaths, path):
			calls = append(calls, [5]any{path, path, "", unix.MS_BIND, ""}, [5]any{path, path, "", unix.MS_BIND | unix.MS_REMOUNT | readOnly, ""})
		case info.IsDir():
			calls = append(calls, [5]any{"tmpfs", path, "tmpfs", readOnly, "size=0"})
		default:
			calls = append(calls, [5]any{os.DevNull, path, "", unix.MS_BIND, ""})
		}
	}
	return calls
}

func outsideProc(path string) bool { return !strings.HasPrefix(path, "/proc/") }

// zygoteCalls are what a zygote's seccomp profile allows beyond a container's.
var zygoteCalls = []string{"clone", "unshare", "mount", "sethostname"}

// closingFilter takes zygoteCalls away again, but for a clone that makes no namespace.
// The zygote's profile stays in force beneath it, and refuses foreign system-call tables.
func closingFilter() ([]byte, error) {
	const (
		numberOffset, firstArgumentOffset = 0, 16
		namespaces                        = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
			unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
	)
	program, err := bpf.Assemble([]bpf.Instruction{
		0: bpf.LoadAbsolute{Off: numberOffset, Size: 4},
		1: bpf.JumpIf{Val: unix.SYS_UNSHARE, SkipTrue: 6},     // To 8.
		2: bpf.JumpIf{Val: unix.SYS_MOUNT, SkipTrue: 5},       // To 8.
		3: bpf.JumpIf{Val: unix.SYS_SETHOSTNAME, SkipTrue: 4}, // To 8.
		4: bpf.JumpIf{Val: unix.SYS_CLONE, SkipFalse: 2},      // Else to 7.
		5: bpf.LoadAbsolute{Off: firstArgumentOffset, Size: 4},
		6: bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: namespaces, SkipTrue: 1},

		7: bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW},
		8: bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	})
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, program)
}
