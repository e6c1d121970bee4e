package image

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"example.com/kiln/sandbox/image/layer"
)

// WalkDir visits the directories, regular files and links in dir, by their relative paths, but for those that skip picks.
func WalkDir(dir string, skip func(name string, info fs.FileInfo) (bool, error), visit layer.Visitor) error {
	firstNames := map[[2]uint64]string{} // By device and inode.
	// The slash has a link to the directory followed.
	return filepath.WalkDir(dir+"/", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(dir, file) // One is beneath the other.
		skipped, err := skip(name, info)
		switch {
		case skipped && info.IsDir():
			return fs.SkipDir
		case skipped, err != nil:
			return err
		}
		return visitFile(file, name, info, firstNames, visit)
	})
}

func visitFile(file, name string, info fs.FileInfo, firstNames map[[2]uint64]string, visit layer.Visitor) (err error) {
	stat := info.Sys().(*syscall.Stat_t)
	header := &tar.Header{Name: name, Mode: int64(stat.Mode &^ syscall.S_IFMT), ModTime: info.ModTime(), Uid: int(stat.Uid), Gid: int(stat.Gid)}
	id := [2]uint64{stat.Dev, stat.Ino}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case info.Mode().Type() == fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(file); err != nil {
			return err
		}
	case !info.Mode().IsRegular():
		return nil
	case firstNames[id] != "":
		header.Typeflag, header.Linkname = tar.TypeLink, firstNames[id]
	default:
		header.Typeflag, header.Size, firstNames[id] = tar.TypeReg, info.Size(), name
		data, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			return err
		}
		defer data.Close()
		return visit(header, data)
	}
	return visit(header, bytes.NewReader(nil))
}
