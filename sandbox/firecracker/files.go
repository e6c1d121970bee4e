package firecracker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

// Names inside a jail.
const (
	apiFile       = "api.sock"
	vsockFile     = "vsock.sock"
	kernelFile    = "kernel"
	initramfsFile = "initramfs"
	driveFile     = "root.erofs"
	diskFile      = "disk.ext4"
	stateFile     = "snapshot.state"
	memoryFile    = "snapshot.memory"
)

func layerFile(index int) string { return "layer" + strconv.Itoa(index) }

// sharedMode lets every VM's user read a file of root's, and none change it.
const sharedMode = 0o444

// fileVersion tells a file from whatever replaces it, without reading it.
type fileVersion struct {
	device, inode  uint64
	size, modified int64
}

func versionOf(path string) (fileVersion, error) {
	info, err := os.Stat(path)
	if err != nil {
		return fileVersion{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return fileVersion{device: stat.Dev, inode: stat.Ino, size: stat.Size, modified: info.ModTime().UnixNano()}, nil
}

// linker puts files into jails as hard links, so that all VMs share one page cache.
type linker struct {
	// dir holds one copy of each file that cannot be linked as it is.
	dir string
	// copies maps a fileVersion to its *fileCopy.
	copies sync.Map
}

type fileCopy struct {
	source string
	path   func() (string, error)
}

func (l *linker) link(source, target string) error {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	const othersRead, othersWrite = 0o004, 0o002
	if info.Mode()&(othersRead|othersWrite) == othersRead {
		if err := os.Link(source, target); !errors.Is(err, syscall.EXDEV) && !errors.Is(err, syscall.EROFS) {
			return err
		}
	}

	key, err := versionOf(source)
	if err != nil {
		return err
	}
	copied, _ := l.copies.LoadOrStore(key, &fileCopy{source: source, path: sync.OnceValues(func() (string, error) {
		path, err := l.copy(source)
		if err != nil {
			l.copies.Delete(key) // A full disk may not stay full.
			return "", fmt.Errorf("copy %s: %w", source, err)
		}
		return path, nil
	})})
	path, err := copied.(*fileCopy).path()
	if err != nil {
		return err
	}
	return os.Link(path, target)
}

// prune removes the copies of files that are gone, such as evicted layers.
func (l *linker) prune() (err error) {
	for key, value := range l.copies.Range {
		copied := value.(*fileCopy)
		if version, statErr := versionOf(copied.source); statErr == nil && version == key {
			continue
		}
		l.copies.Delete(key)
		if path, copyErr := copied.path(); copyErr == nil {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func (l *linker) copy(source string) (string, error) {
	from, err := os.Open(source)
	if err != nil {
		return "", err
	}
	defer from.Close()
	to, err := os.CreateTemp(l.dir, "copy-")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(to, from)
	if err = errors.Join(err, to.Chmod(sharedMode), to.Close()); err != nil {
		return "", errors.Join(err, os.Remove(to.Name()))
	}
	return to.Name(), nil
}
