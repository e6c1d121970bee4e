package agent

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// answerFileCall acts as a program of the call's user would. It returns the call's last answer.
func (s *liveServer) answerFileCall(c call) (answer wire.Answer, err error) {
	owner, err := s.findUser(c.User)
	if err != nil {
		return answer, err
	}
	name, to := owner.expandHome(string(c.Path)), owner.expandHome(string(c.To))
	var file *os.File
	// A transfer happens after this, so that a slow host does not keep a thread locked.
	err = owner.do(func() (err error) {
		switch c.Op {
		case wire.OpList:
			answer, err = listDir(name, string(c.After))
			return err
		case wire.OpRemove:
			return removeTree(name)
		case wire.OpUpload:
			file, err = createPlain(name, c.Mode)
			return err
		case wire.OpDownload:
			file, err = openPlain(name, os.O_RDONLY, 0)
			return err
		case wire.OpMakeDir:
			err = os.MkdirAll(name, 0o777)
		case wire.OpMove:
			err = move(name, to)
			name = to
		}
		if err != nil {
			return err
		}
		info, err := newDescriber().describe(name)
		answer.Files = []wire.FileInfo{info}
		return err
	})
	switch {
	case err != nil || file == nil:
		return answer, err
	case c.Op == wire.OpUpload:
		err = c.receive(file)
		return answer, errors.Join(err, file.Close())
	default:
		defer file.Close()
		return answer, download(c, file)
	}
}

// expandHome replaces the ~ at the start of a path with the directory that the user's commands have as HOME.
func (u user) expandHome(name string) string {
	if name != "~" && !strings.HasPrefix(name, "~/") {
		return name
	}
	if u.name == jobUser.name {
		return u.home + name[1:]
	}
	return u.writableHome() + name[1:]
}

func download(c call, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if c.Offset > 0 {
		if _, err := file.Seek(c.Offset, io.SeekStart); err != nil {
			return err
		}
	}
	c.answer(wire.Answer{Files: []wire.FileInfo{newDescriber().fromStat(info)}}, nil)
	// The host hangs up when it has read enough. Until then it sends nothing.
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		_, _ = c.conn.Read()
	}()
	buffer := make([]byte, wire.ChunkBytes)
	for {
		select {
		case <-hungUp:
			return io.ErrClosedPipe
		default:
		}
		// Go would wait in its poller for a file of /proc that has nothing to give.
		n, err := unix.Read(int(file.Fd()), buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return err
		}
		if err := c.conn.Write(wire.KindData, buffer[:n]); err != nil {
			return err
		}
	}
}

// removeTree is like `rm -r`: a path that is not there is an error.
func removeTree(name string) error {
	if _, err := os.Lstat(name); err != nil {
		return err
	}
	return os.RemoveAll(name)
}

// move renames a file, and makes the directories above its new name. Between two file systems it fails with EXDEV.
func move(from, to string) error {
	if _, err := os.Lstat(from); err != nil {
		return err
	}
	if err := os.MkdirAll(path.Dir(to), 0o777); err != nil {
		return err
	}
	return os.NewSyscallError("rename", unix.Rename(from, to))
}

// listDir returns one page of a directory's files, by name.
func listDir(dir, after string) (answer wire.Answer, err error) {
	opened, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return answer, err
	}
	defer opened.Close()
	names, err := opened.Readdirnames(-1)
	if err != nil {
		return answer, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name <= after })
	slices.Sort(names)
	describer := newDescriber()
	for _, name := range names {
		if len(answer.Files) == wire.ListPage {
			answer.More = true
			break
		}
		info, err := describer.describe(dir + "/" + name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // It has just been removed.
		}
		if err != nil {
			return answer, err
		}
		answer.Files = append(answer.Files, info)
	}
	return answer, nil
}

// describer describes files, with the names of their owners.
type describer struct{ users, groups map[uint32]string }

func newDescriber() describer {
	return describer{users: accountNames("/etc/passwd"), groups: accountNames("/etc/group")}
}

func (d describer) describe(name string) (wire.FileInfo, error) {
	stat, err := os.Lstat(name)
	if err != nil {
		return wire.FileInfo{}, err
	}
	info := d.fromStat(stat)
	if stat.Mode().Type() == fs.ModeSymlink {
		link, _ := os.Readlink(name) // Some links in /proc cannot be read.
		info.Link = []byte(link)
	}
	return info, nil
}

func (d describer) fromStat(stat fs.FileInfo) wire.FileInfo {
	nameOf := func(names map[uint32]string, id uint32) string {
		if name, known := names[id]; known {
			return name
		}
		return strconv.FormatUint(uint64(id), 10)
	}
	system := stat.Sys().(*syscall.Stat_t)
	info := wire.FileInfo{
		Name: []byte(stat.Name()), Mode: stat.Mode(), Size: stat.Size(),
		Owner: nameOf(d.users, system.Uid), Group: nameOf(d.groups, system.Gid),
	}
	// JSON has no way to write other years.
	if year := stat.ModTime().UTC().Year(); year >= 0 && year <= 9999 {
		info.ModTime = stat.ModTime().UTC()
	}
	return info
}
