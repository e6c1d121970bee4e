package container

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// imageMounts mounts each EROFS file once, so that all containers share its cache.
type imageMounts struct {
	namespace *namespace
	// users is a user namespace with the containers' mapping. A mount shifts its files' owners by it.
	users *os.File

	mu      sync.Mutex
	mounted map[fileID]*imageMount
	count   int
}

// fileID tells a file from a later one at the same path.
type fileID struct{ device, inode uint64 }

type imageMount struct {
	// name is its directory in imagesDir.
	name     string
	lastUsed time.Time
}

// idleMountLife is how long a mount outlives the last start that used it. It keeps its file on disk even if that is deleted.
const idleMountLife = time.Minute

func newImageMounts(namespace *namespace) (*imageMounts, error) {
	// Only a new process can make a user namespace. This one ends at once, but has it until it is reaped.
	// It runs the namespace's copy of the agent, since its user may be unable to reach the original.
	holder := exec.Command(privatePath(agentFile), "-probe") //nolint:noctx // It takes a millisecond.
	mapping := []syscall.SysProcIDMap{{HostID: firstHostID, Size: idCount}}
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: mapping, GidMappings: mapping}
	if err := namespace.do(holder.Start); err != nil {
		return nil, fmt.Errorf("make a user namespace: %w", err)
	}
	users, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Process.Pid))
	_ = holder.Wait() // Only its namespace matters.
	if err != nil {
		return nil, err
	}
	return &imageMounts{namespace: namespace, users: users, mounted: map[fileID]*imageMount{}}, nil
}

// find returns the directory in imagesDir on which the file at path is mounted, and mounts it if need be.
func (m *imageMounts) find(path string) (name string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var status unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &status); err != nil {
		return "", os.NewSyscallError("fstat", err)
	}
	id := fileID{status.Dev, status.Ino}

	m.mu.Lock()
	defer m.mu.Unlock()
	mount := m.mounted[id]
	if mount == nil {
		m.count++
		mount = &imageMount{name: strconv.Itoa(m.count)}
		if err := m.namespace.do(func() error { return m.mount(file, privatePath(imagesDir, mount.name)) }); err != nil {
			return "", fmt.Errorf("mount %s: %w", path, err)
		}
		m.mounted[id] = mount
	}
	mount.lastUsed = time.Now()
	return mount.name, nil
}

func (m *imageMounts) mount(file *os.File, target string) error {
	device, err := attachLoop(file)
	if err != nil {
		return err
	}
	defer device.Close()
	system, err := unix.Fsopen("erofs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return fmt.Errorf("the kernel needs the module erofs: %w", err)
	}
	defer unix.Close(system)
	if err := errors.Join(unix.FsconfigSetString(system, "source", device.Name()), unix.FsconfigSetFlag(system, "ro"), unix.FsconfigCreate(system)); err != nil {
		return os.NewSyscallError("fsconfig", err)
	}
	mount, err := unix.Fsmount(system, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
	if err != nil {
		return os.NewSyscallError("fsmount", err)
	}
	defer unix.Close(mount)
	if err := unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(m.users.Fd())}); err != nil {
		return fmt.Errorf("map its owners, which needs Linux 5.19 or later: %w", err)
	}
	if err := os.Mkdir(target, 0o755); err != nil {
		return err
	}
	return os.NewSyscallError("move_mount", unix.MoveMount(mount, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

// attachLoop returns a read-only loop device for file. It is freed once it is neither open nor mounted.
func attachLoop(file *os.File) (*os.File, error) {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, err
	}
	defer control.Close()
	// Direct reads keep the file's bytes from being cached a second time.
	config := unix.LoopConfig{Fd: uint32(file.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_READ_ONLY | unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_DIRECT_IO}}
	// Another process may take the same free device first.
	for range 100 {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, os.NewSyscallError("find a loop device", err)
		}
		device, err := os.Open("/dev/loop" + strconv.Itoa(number))
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
			return device, nil
		}
		_ = device.Close()
		if !errors.Is(err, unix.EBUSY) {
			return nil, os.NewSyscallError("configure "+device.Name(), err)
		}
	}
	return nil, errors.New("other processes took every free loop device")
}

// unmountIdle does not affect running containers, which have mounts of their own.
func (m *imageMounts) unmountIdle(life time.Duration) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, mount := range m.mounted {
		if time.Since(mount.lastUsed) < life {
			continue
		}
		delete(m.mounted, id)
		target := privatePath(imagesDir, mount.name)
		err = errors.Join(err, m.namespace.do(func() error {
			// Removing the mount point also unmounts it in the copies of the namespace.
			return errors.Join(os.NewSyscallError("unmount an image", unix.Unmount(target, unix.MNT_DETACH)), os.Remove(target))
		}))
	}
	return err
}

func (m *imageMounts) close() { _ = m.users.Close() }
