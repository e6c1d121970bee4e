package firecracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox"
)

// Defaults of Config.
const (
	DefaultKernel   = "/var/cache/kiln/kernel/vmlinux"
	DefaultStateDir = "/var/cache/kiln/firecracker"
	// DefaultFirstUID lies above the ranges that systemd and useradd give to containers.
	DefaultFirstUID     = 1_900_000_000
	DefaultStartTimeout = 30 * time.Second
)

// uidCount is how many user ids, from Config.FirstUID on, belong to VMs.
const uidCount = 1 << 16

// Config says where the backend's parts are. Every field has a default.
type Config struct {
	// Firecracker and Jailer are the two programs of a release. By default they are looked up in PATH.
	Firecracker, Jailer string
	// Kernel is the guest's vmlinux, built from deploy/kernel.
	Kernel string
	// Agent is kiln-agent. By default it is beside this executable.
	Agent string
	// StateDir holds jails and snapshots. It must allow programs and devices. On
	// another file system than the images, it also holds a copy of each in use.
	StateDir string
	// NoSnapshots makes every VM boot cold.
	NoSnapshots bool
	// FirstUID begins the 65,536 user and group ids that VMs run as.
	FirstUID int
	// StartTimeout bounds one boot, one restore, and the making of one snapshot.
	StartTimeout time.Duration
	// Console gives guests a serial console, whose last lines appear in the error of a failed boot.
	Console bool
	Log     *slog.Logger
}

// resolve fills in the defaults, and says what this host lacks.
func (c Config) resolve() (_ Config, err error) {
	c.FirstUID = cmp.Or(c.FirstUID, DefaultFirstUID)
	c.StartTimeout = cmp.Or(c.StartTimeout, DefaultStartTimeout)
	c.Log = cmp.Or(c.Log, slog.Default())
	const lastFirstUID = 1<<31 - uidCount
	switch {
	case c.FirstUID < 0 || c.FirstUID > lastFirstUID:
		return c, fmt.Errorf("the first user id of microVMs must be from 1 to %d, not %d", lastFirstUID, c.FirstUID)
	case c.StartTimeout < 0:
		return c, fmt.Errorf("the start timeout of microVMs must be positive, not %s", c.StartTimeout)
	case runtime.GOARCH != "amd64":
		return c, errors.New("kiln has a guest kernel only for x86-64")
	}

	if c.Firecracker, err = findProgram(cmp.Or(c.Firecracker, "firecracker")); err != nil {
		return c, err
	}
	if c.Jailer, err = findProgram(cmp.Or(c.Jailer, "jailer")); err != nil {
		return c, err
	}
	if c.Kernel, err = filepath.Abs(cmp.Or(c.Kernel, DefaultKernel)); err != nil {
		return c, err
	}
	if _, err := os.Stat(c.Kernel); err != nil {
		return c, fmt.Errorf("the guest kernel is missing: %w; `make kernel` builds it", err)
	}
	if c.Agent, err = sandbox.FindAgent(c.Agent); err != nil {
		return c, err
	}
	if c.StateDir, err = filepath.Abs(cmp.Or(c.StateDir, DefaultStateDir)); err != nil {
		return c, err
	}
	if os.Geteuid() != 0 {
		return c, errors.New("the jailer needs root")
	}
	if err := unix.Access("/dev/kvm", unix.R_OK|unix.W_OK); err != nil {
		return c, fmt.Errorf("this host offers no KVM: /dev/kvm: %w", err)
	}
	return c, nil
}

func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%w; `make firecracker` installs firecracker and jailer", err)
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	const timeout = 30 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	banner, err := exec.CommandContext(ctx, path, "--version").Output()
	if err == nil {
		err = checkVersion(string(banner))
	}
	if err != nil {
		return "", fmt.Errorf("%s --version: %w", path, err)
	}
	return path, nil
}

// checkVersion reads a banner such as "Firecracker v1.16.1". Earlier releases lose vsock after a restore.
func checkVersion(banner string) error {
	var name string
	version := make([]int, 3)
	if _, err := fmt.Sscanf(banner, "%s v%d.%d.%d", &name, &version[0], &version[1], &version[2]); err != nil {
		return fmt.Errorf("no version in %.80q", banner)
	}
	if slices.Compare(version, []int{1, 16, 1}) < 0 {
		return fmt.Errorf("kiln needs 1.16.1 or later, and this is %d.%d.%d; `make firecracker` installs it", version[0], version[1], version[2])
	}
	return nil
}

// checkJailDir refuses a file system on which a jail's program and /dev/kvm would not work.
func checkJailDir(dir string) error {
	var status unix.Statfs_t
	if err := unix.Statfs(dir, &status); err != nil {
		return fmt.Errorf("statfs %s: %w", dir, err)
	}
	if status.Flags&(unix.ST_NOEXEC|unix.ST_NODEV) != 0 {
		return fmt.Errorf("%s is mounted noexec or nodev, so it cannot hold jails; choose another state directory", dir)
	}
	return nil
}
