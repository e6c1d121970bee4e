package agent

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// answerFileCall acts as a program of the call's user would. It returns the call's last answer.
func (s *liveServer) answerFileCall(c call) (answer wire.Answer, err error) {
	access, err := s.accessFor(c.Call)
	if err != nil {
		return answer, err
	}
	name, to := access.owner.expandHome(string(c.Path)), access.owner.expandHome(string(c.To))
	var file *os.File
	// A transfer happens after this, so that a slow host does not keep a thread locked.
	err = access.actor.do(func() (err error) {
		switch c.Op {
		case wire.OpList:
			answer, err = listDir(name, string(c.After), newDescriber(c.FileOptions))
			return err
		case wire.OpRemove:
			return removeTree(name)
		case wire.OpUpload:
			file, err = access.create(name, c.Call)
			return err
		case wire.OpDownload:
			file, err = openPlain(name, os.O_RDONLY, 0)
			return err
		case wire.OpMakeDir:
			err = access.makeDirs(name)
		case wire.OpMove:
			err = access.move(name, to)
			name = to
		}
		if err != nil {
			return err
		}
		info, err := newDescriber(c.FileOptions).describe(name)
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

// fileAccess says with whose rights a call acts, and who owns what it makes.
type fileAccess struct{ actor, owner user }

func (a *agent) accessFor(c wire.Call) (access fileAccess, err error) {
	access.owner, err = a.findUser(c.User)
	access.actor = access.owner
	if c.AsRoot && err == nil {
		access.actor, err = a.findUser("0")
	}
	return access, err
}

func (a fileAccess) actsForOwner() bool { return a.actor.uid != a.owner.uid }

// makeDirs makes a directory and those above it.
func (a fileAccess) makeDirs(dir string) error {
	var missing []string
	for at := path.Clean(dir); a.actsForOwner(); at = path.Dir(at) {
		if _, err := os.Lstat(at); !errors.Is(err, fs.ErrNotExist) || at == path.Dir(at) {
			break
		}
		missing = append(missing, at)
	}
	err := os.MkdirAll(dir, 0o777)
	for i := 0; err == nil && i < len(missing); i++ {
		err = os.Lchown(missing[i], int(a.owner.uid), int(a.owner.gid))
	}
	return err
}

// create opens the file of an upload.
func (a fileAccess) create(name string, c wire.Call) (*os.File, error) {
	if dir, base := path.Split(name); a.actsForOwner() && base != "" {
		if err := a.makeDirs(dir); err != nil {
			return nil, err
		}
	}
	file, err := createPlain(name, c.Mode)
	if err != nil {
		return nil, err
	}
	if stat, _ := file.Stat(); a.actsForOwner() && stat != nil && stat.Mode().IsRegular() {
		err = file.Chown(int(a.owner.uid), int(a.owner.gid))
	}
	if err == nil && c.AttributePrefix != "" {
		err = replaceAttributes(name, c.AttributePrefix, c.Attributes)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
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
	c.answer(wire.Answer{Files: []wire.FileInfo{newDescriber(c.FileOptions).fromStat(info)}}, nil)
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
func (a fileAccess) move(from, to string) error {
	if _, err := os.Lstat(from); err != nil {
		return err
	}
	if err := a.makeDirs(path.Dir(to)); err != nil {
		return err
	}
	return os.NewSyscallError("rename", unix.Rename(from, to))
}

// listDir returns one page of a directory's files, by name.
func listDir(dir, after string, describer describer) (answer wire.Answer, err error) {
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
	size := 0
	for _, name := range names {
		if len(answer.Files) == wire.ListPage || size > maxPageBytes {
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
		answer.Files, size = append(answer.Files, info), size+describedBytes(&info)
	}
	return answer, nil
}
