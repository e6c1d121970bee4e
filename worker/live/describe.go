package live

import (
	"bytes"
	"io/fs"
	"unicode/utf8"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
	"example.com/kiln/sandbox/wire"
)

func (c call) describeFile(info wire.FileInfo) livecall.File {
	name := info.Name[:min(len(info.Name), maxNameBytes)]
	file := jobs.FileInfo{
		Name: jobs.AsText(name), Type: typeOf(info.Mode), Size: max(info.Size, 0), Mode: uint32(info.Mode.Perm()),
		Owner: boundedText([]byte(info.Owner), maxNameBytes), Group: boundedText([]byte(info.Group), maxNameBytes),
		ModifiedAt: encodable(info.ModTime), Target: boundedText(info.Link, maxTextBytes),
	}
	if !utf8.Valid(name) {
		file.NameBase64 = bytes.Clone(name)
	}
	for flag, bit := range map[fs.FileMode]uint32{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if info.Mode&flag != 0 {
			file.Mode |= bit
		}
	}
	described := livecall.File{FileInfo: file, Dir: boundedText(info.Dir, maxTextBytes), Attributes: c.describeAttributes(info.Attributes)}
	if len(info.Resolved) > 0 {
		described.Resolved, described.ResolvedType = boundedText(info.Resolved, maxTextBytes), typeOf(info.ResolvedMode)
	}
	return described
}

func (c call) describeAttributes(attributes map[string][]byte) map[string]string {
	if len(attributes) == 0 {
		return nil
	}
	described, left := map[string]string{}, wire.MaxAttributeBytes
	for name, value := range attributes {
		if left -= len(name) + len(value); left >= 0 {
			described[jobs.AsText([]byte(name))] = c.text(string(value), wire.MaxAttributeBytes)
		}
	}
	return described
}

func typeOf(mode fs.FileMode) jobs.FileType {
	switch mode.Type() {
	case 0:
		return jobs.FileTypeFile
	case fs.ModeDir:
		return jobs.FileTypeDirectory
	case fs.ModeSymlink:
		return jobs.FileTypeSymlink
	}
	return jobs.FileTypeOther
}
