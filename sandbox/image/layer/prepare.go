package layer

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/image/accounts"
	"example.com/kiln/sandbox/image/erofs"
	"example.com/kiln/sandbox/wire"
)

// PrepareForBuild adds to the stack only what no sandbox can do without: its mount points, and the files that name its host.
func (s *Stack) PrepareForBuild() error {
	for _, dir := range wire.SystemDirs {
		if err := s.put(dir, &File{Attr: s.attr(plainDir.Mode), children: map[string]*File{}}); err != nil {
			return err
		}
	}
	if _, err := s.editDir(wire.TempDir, unix.S_IFDIR|unix.S_ISVTX|0o777); err != nil {
		return err
	}
	for name, text := range accounts.HostFiles {
		if err := s.putText(name, text, s.attr(unix.S_IFREG|0o644)); err != nil {
			return err
		}
	}
	return nil
}

// PrepareForJobs is like PrepareForBuild, and also adds the job's user, with its home and its working directory.
// What the image has in those directories stays.
func (s *Stack) PrepareForJobs() error {
	if err := s.PrepareForBuild(); err != nil {
		return err
	}
	for _, name := range []string{wire.WorkDir, wire.HomeDir} {
		dir, err := s.editDir(name, plainDir.Mode)
		if err != nil {
			return err
		}
		dir.Attr = attrForJob(dir.Attr)
	}
	temp, err := s.editDir(wire.TempDir, 0)
	if err != nil {
		return err
	}
	temp.Mode = unix.S_IFDIR | unix.S_ISVTX | 0o777
	// With root, a user of the image that has the same id keeps its name.
	own := accounts.Entry{First: s.tree == wire.JobTree}
	return errors.Join(
		s.editText("/etc/passwd", own.InPasswd, true),
		s.editText("/etc/group", own.InGroup, true),
		s.editText("/etc/shadow", accounts.InShadow, false),
	)
}

// HasScratchFiles says whether the stack has files in a directory that every job can write.
func (s *Stack) HasScratchFiles() (bool, error) {
	for _, name := range []string{wire.WorkDir, wire.HomeDir, wire.TempDir} {
		resolved, dir, err := s.Root.Resolve(name)
		if err != nil || dir == nil || resolved != name {
			continue // Preparing the stack makes it an empty directory.
		}
		files, err := dir.ReadDir()
		if err != nil || len(files) > 0 {
			return true, err
		}
	}
	return false, nil
}

func (s *Stack) attr(mode uint16) erofs.Attr {
	attr := erofs.Attr{Mode: mode, ModTime: fixedTime}
	if s.tree == wire.JobTree {
		return attrForJob(attr)
	}
	return attr
}

// editDir returns a directory whose files may be changed. It follows no link, and replaces whatever is in the way.
// A directory that it has to make gets mode.
func (s *Stack) editDir(name string, mode uint16) (*File, error) {
	dir := s.Root
	if name != "/" {
		parent, err := s.editDir(path.Dir(name), plainDir.Mode)
		if err != nil {
			return nil, err
		}
		dir = parent.children[path.Base(name)]
		if dir == nil || !dir.IsDir() {
			dir = &File{Attr: s.attr(mode)}
			parent.children[path.Base(name)] = dir
		}
	}
	dir.edited = true
	_, err := dir.ReadDir()
	return dir, err
}

func (s *Stack) put(name string, file *File) error {
	dir, err := s.editDir(path.Dir(name), plainDir.Mode)
	if err != nil {
		return err
	}
	file.edited = true
	dir.children[path.Base(name)] = file
	return nil
}

// putText puts a regular file at name. It follows links to the file's directory, and never one that has the file's name.
func (s *Stack) putText(name, text string, attr erofs.Attr) error {
	dir, _, err := s.Root.Resolve(path.Dir(name))
	if err != nil {
		return err
	}
	return s.put(path.Join(dir, path.Base(name)), &File{Attr: attr, Size: int64(len(text)), text: []byte(text)})
}

// editText rewrites a file, and keeps its owner and mode. It makes one that is missing only if create is set.
func (s *Stack) editText(name string, edit func(text string) string, create bool) error {
	text, err := s.Root.ReadFile(name)
	if err != nil || text == nil && !create {
		return err
	}
	attr := s.attr(unix.S_IFREG | 0o644)
	if text != nil {
		_, file, _ := s.Root.Resolve(name) // It was just read.
		attr = file.Attr
	}
	return s.putText(name, edit(string(text)), attr)
}
