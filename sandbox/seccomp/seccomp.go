// Package seccomp has the system-call filter of the backends whose jobs run on the host's kernel.
package seccomp

import (
	"slices"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// Profile is Docker's default profile for a container with no
// capabilities, which denies namespaces, mounts, BPF, io_uring and key rings.
// Docker's own would open up for the capabilities that the agent starts
// with. Foreign system-call tables and rare socket families are closed as well.
func Profile(alsoAllowed ...string) (*specs.LinuxSeccomp, error) {
	profile, err := seccomp.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{}}})
	if err != nil {
		return nil, err
	}
	profile.Architectures = nil
	profile.Syscalls = slices.DeleteFunc(profile.Syscalls, func(rule specs.LinuxSyscall) bool { return slices.Equal(rule.Names, []string{"socket"}) })
	for _, family := range []uint64{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK} {
		profile.Syscalls = append(profile.Syscalls, specs.LinuxSyscall{
			Names: []string{"socket"}, Action: specs.ActAllow,
			Args: []specs.LinuxSeccompArg{{Index: 0, Value: family, Op: specs.OpEqualTo}},
		})
	}
	if len(alsoAllowed) > 0 {
		profile.Syscalls = append(profile.Syscalls, specs.LinuxSyscall{Names: alsoAllowed, Action: specs.ActAllow})
	}
	return profile, nil
}
