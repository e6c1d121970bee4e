//go:build gvisor

package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"
	"gvisor.dev/gvisor/runsc/boot/sentryapi"
	"gvisor.dev/gvisor/runsc/cgroup"
	"gvisor.dev/gvisor/runsc/config"
	"gvisor.dev/gvisor/runsc/flag"
	"gvisor.dev/gvisor/runsc/sandbox"
	"gvisor.dev/gvisor/runsc/specutils"
)

// launch starts a sentry. If restore fails, it kills the sentry.
func launch(r request) (restore func() error, err error) {
	flags := flag.NewFlagSet("runsc", flag.ContinueOnError)
	config.RegisterFlags(flags)
	if err := flags.Parse(r.Flags); err != nil {
		return nil, err
	}
	conf, err := config.NewFromFlags(flags)
	if err != nil {
		return nil, err
	}
	spec, err := specutils.ReadSpec(r.BundleDir, specutils.SpecOpts{Conf: conf})
	if err != nil {
		return nil, err
	}
	args := &sandbox.Args{ID: r.ID, Spec: spec, BundleDir: r.BundleDir, Attached: true, Cgroup: cpuLimit{quota: r.CPUQuota, period: r.CPUPeriod}}
	defer func() { closeAll(append(args.IOFiles, args.SpecFile)) }()
	if err := errors.Join(specutils.FixConfig(conf, spec), openFiles(args)); err != nil {
		return nil, err
	}
	box, err := start(r, conf, args)
	if err != nil {
		return nil, err
	}
	return func() error {
		pid := box.Pid.Load()
		err := box.Restore(conf, spec, r.ID, r.SnapshotDir, sandbox.DirectIOAuto, true, nil)
		if err == nil {
			// Any earlier, and the job's processes might inherit it. It makes the sentry the one to die for memory.
			err = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte(strconv.Itoa(*spec.Process.OOMScoreAdj)), 0)
		}
		if err != nil {
			_ = specutils.KillProcess(pid, box.PidIdentity) // It may have ended.
		}
		return err
	}, nil
}

// openFiles gives args the spec, and the EROFS files of its root and its mounts.
func openFiles(args *sandbox.Args) (err error) {
	if args.SpecFile, err = specutils.CopySpec(args.Spec); err != nil {
		return err
	}
	if args.MountHints, err = sentryapi.NewPodMountHints(args.Spec); err != nil {
		return err
	}
	root, err := sentryapi.NewRootfsHint(args.Spec)
	if err != nil {
		return err
	}
	for _, mount := range append([]specs.Mount{root.Mount}, args.Spec.Mounts...) {
		if specutils.IsGoferMount(mount) {
			return fmt.Errorf("%s needs a gofer", mount.Destination)
		}
		if !specutils.IsErofsMount(mount) {
			continue
		}
		file, err := os.Open(mount.Source)
		if err != nil {
			return err
		}
		args.IOFiles = append(args.IOFiles, file)
		args.GoferMountConfs = append(args.GoferMountConfs, specutils.GoferMountConf{Lower: specutils.Erofs, Upper: specutils.NoOverlay})
	}
	return nil
}

// start gives the sentry the request's cgroup, and its streams, which gVisor takes from package os.
func start(r request, conf *config.Config, args *sandbox.Args) (*sandbox.Sandbox, error) {
	stdin, stdout, stderr := os.Stdin, os.Stdout, os.Stderr
	os.Stdin, os.Stdout, os.Stderr = r.streams[0], r.streams[1], r.streams[2]
	defer func() { os.Stdin, os.Stdout, os.Stderr = stdin, stdout, stderr }()
	if r.Unified {
		args.CloneIntoCgroupFD = r.cgroups[0]
		specutils.StartCommand = (*exec.Cmd).Start
	} else {
		half := len(r.cgroups) / 2
		specutils.StartCommand = func(cmd *exec.Cmd) error { return startInside(cmd, r.cgroups[:half], r.cgroups[half:]) }
	}
	return sandbox.New(conf, args)
}

// cpuLimit tells gVisor what runsc would read from the cgroup that it runs in. kiln applies the limits itself.
type cpuLimit struct {
	cgroup.Cgroup
	quota, period int64
}

func (c cpuLimit) CPUQuota() (int64, error)   { return c.quota, nil }
func (c cpuLimit) CPUPeriod() (int64, error)  { return c.period, nil }
func (cpuLimit) NumCPU() (int, error)         { return runtime.NumCPU(), nil }
func (cpuLimit) MemoryLimit() (uint64, error) { return math.MaxUint64, nil }
