package gvisor

import "example.com/kiln/sandbox"

// flags returns the options of runsc that come before its verb.
func (in *instance) flags() []string {
	flags := []string{
		"--root=" + in.dir,
		"--platform=" + in.backend.config.Platform,
		"--network=none",
		"--ignore-cgroups",
		"--host-settings=ignore",
	}
	if in.spec.Workload == sandbox.WorkloadSnippet {
		flags = append(flags,
			// Its spinning would be paid from the job's own CPU quota.
			"--systrap-disable-fast-path",
			// Patching copies pages of the program's code, which a short job never earns back.
			"--systrap-disable-syscall-patching",
		)
	}
	if in.spec.Root {
		flags = append(flags, "--allow-suid")
	}
	if in.spec.Disk {
		// With directfs, having a gofer would let the sentry open files on the host.
		flags = append(flags, "--directfs=false", "--gofer-network-namespace=new", "--overlay2=root:dir="+in.backend.config.DiskDir)
	} else {
		flags = append(flags, "--overlay2=none")
	}
	if in.spec.Checkpoint != "" {
		// The bundle names paths of the process that wrote the checkpoint.
		flags = append(flags, "--restore-spec-validation=ignore")
	}
	return flags
}
