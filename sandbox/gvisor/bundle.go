package gvisor

import (
	"fmt"
	"maps"
	"math"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/agent"
	"example.com/kiln/sandbox/wire"
)

// ociSpec describes a sandbox to runsc. It is the same for a template and its clones.
func (b *Backend) ociSpec(spec sandbox.Spec) *specs.Spec {
	capabilities := agent.Capabilities(len(spec.Writable) > 0 || spec.Disk || spec.Layered(), spec.Root)
	nobody := []specs.LinuxIDMapping{{ContainerID: 0, HostID: 65534, Size: 1}}
	mounts := []specs.Mount{
		{Destination: wire.AgentDir, Type: "erofs", Source: pathForOthers(b.agent), Options: []string{"ro"}},
		tmpfs(wire.SupportDir, wire.SupportBytes, "mode=0755"),
	}
	annotations := map[string]string{
		"dev.gvisor.spec.rootfs.type":   "erofs",
		"dev.gvisor.spec.rootfs.source": spec.Image.RootFS,
	}
	if spec.Disk {
		diskMounts, diskAnnotations := b.describeDisk(spec)
		mounts = append(mounts, diskMounts...)
		maps.Copy(annotations, diskAnnotations)
	}
	for i, layer := range spec.AllLayers() {
		mounts = append(mounts, specs.Mount{Destination: wire.LayerDir(i), Type: "erofs", Source: layer, Options: []string{"ro"}})
	}
	for _, dir := range wire.TmpfsDirs(spec.Disk) {
		mode := "mode=" + wire.ScratchMode(dir)
		mounts = append(mounts, tmpfs(dir, spec.DiskBytes, mode, "uid="+strconv.Itoa(wire.JobUID), "gid="+strconv.Itoa(wire.JobGID)))
	}
	return &specs.Spec{
		Version:  specs.Version,
		Hostname: wire.Hostname,
		Root:     &specs.Root{Path: b.path(emptyRoot), Readonly: !spec.Disk || spec.Layered()},
		Mounts:   mounts,
		Process: &specs.Process{
			Args:            []string{wire.AgentPath},
			Env:             []string{"HOME=/", "GOMAXPROCS=1"},
			Cwd:             "/",
			NoNewPrivileges: !spec.Root,
			Capabilities:    &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities},
			// The agent lowers these. Left out, they would be the host's.
			Rlimits: []specs.POSIXRlimit{
				{Type: "RLIMIT_NPROC", Soft: math.MaxUint64, Hard: math.MaxUint64},
				{Type: "RLIMIT_NOFILE", Soft: agent.OpenFiles, Hard: agent.MaxOpenFiles},
			},
			// If the host itself runs out of memory, sandboxes go before the worker and the database.
			OOMScoreAdj: new(1000),
		},
		// The sentry is nobody on the host. --directfs=false would do that too, by executing it twice.
		Linux:       &specs.Linux{Namespaces: []specs.LinuxNamespace{{Type: specs.UserNamespace}}, UIDMappings: nobody, GIDMappings: nobody},
		Annotations: annotations,
	}
}

func tmpfs(dir string, bytes int64, options ...string) specs.Mount {
	return specs.Mount{Destination: dir, Type: "tmpfs", Source: "tmpfs", Options: append(options, "nosuid", "nodev", fmt.Sprintf("size=%d", bytes))}
}
