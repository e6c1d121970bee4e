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
	snippet := in.spec.Workload == sandbox.WorkloadSnippet
	if snippet {
		// Patching copies pages of the program's code, which a short job never earns back.
		flags = append(flags, "--systrap-disable-syscall-patching")
	}
	if snippet || wantsPinning(in.spec) {
		// The fast path spins on a second core, at the expense of the job's own CPU quota.
		flags = append(flags, "--systrap-disable-fast-path")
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
