package agent

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"syscall"

	"example.com/kiln/sandbox/wire"
)

// describer describes files, with the names of their owners.
type describer struct {
	users, groups   map[uint32]string
	attributePrefix string
}

func newDescriber(options wire.FileOptions) describer {
	return describer{users: accountNames("/etc/passwd"), groups: accountNames("/etc/group"), attributePrefix: options.AttributePrefix}
}

func (d describer) describe(name string) (wire.FileInfo, error) {
	stat, err := os.Lstat(name)
	if err != nil {
		return wire.FileInfo{}, err
	}
	info := d.fromStat(stat)
	info.Dir = []byte(path.Dir(path.Clean(name)))
	if d.attributePrefix != "" {
		info.Attributes = readAttributes(name, d.attributePrefix)
	}
	if stat.Mode().Type() == fs.ModeSymlink {
		link, _ := os.Readlink(name) // Some links in /proc cannot be read.
		info.Link = []byte(link)
		if end, err := filepath.EvalSymlinks(name); err == nil {
			if stat, err := os.Stat(end); err == nil {
				info.Resolved, info.ResolvedMode = []byte(end), stat.Mode()
			}
		}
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

// describedBytes is about what a description takes as JSON.
func describedBytes(info *wire.FileInfo) int {
	const fixed, perAttribute = 512, 16
	size := fixed + 2*(len(info.Name)+len(info.Dir)+len(info.Link)+len(info.Resolved))
	for name, value := range info.Attributes {
		size += perAttribute + 6*len(name) + 2*len(value)
	}
	return size
}

// maxPageBytes ends a page of descriptions early, so that it fits in a frame.
const maxPageBytes = wire.MaxPayload / 2
