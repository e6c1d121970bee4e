package repo

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
)

// unpack reads a gzip stream of tar archives, of which xargs makes several for a long list.
func unpack(packed []byte) (map[string]file, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	stream, files := bufio.NewReader(io.LimitReader(unzipped, 2*maxTreeBytes)), map[string]file{}
	bytesLeft := int64(maxTreeBytes)
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			if !skipPadding(stream) {
				return files, nil
			}
			archive = tar.NewReader(stream)
			continue
		}
		if err != nil {
			return nil, err
		}
		bytesLeft -= header.Size + int64(len(header.Name)+len(header.Linkname))
		if bytesLeft < 0 || len(files) == maxTreeFiles {
			return nil, fmt.Errorf("they come to more than %d MiB or %d files", maxTreeBytes>>20, maxTreeFiles)
		}
		name := path.Clean(header.Name)
		switch header.Typeflag {
		case tar.TypeSymlink:
			files[name] = file{mode: fs.ModeSymlink | 0o777, data: []byte(header.Linkname)}
		case tar.TypeLink:
			if target, ok := files[path.Clean(header.Linkname)]; ok {
				files[name] = target
				bytesLeft -= int64(len(target.data))
			}
		case tar.TypeReg:
			data, err := io.ReadAll(archive)
			if err != nil {
				return nil, err
			}
			files[name] = file{mode: permissionsOf(fs.FileMode(header.Mode)), data: data}
		}
	}
}

// skipPadding skips the zeros after an archive, and says whether anything follows them.
func skipPadding(stream *bufio.Reader) (more bool) {
	for {
		next, err := stream.ReadByte()
		if err != nil {
			return false
		}
		if next != 0 {
			_ = stream.UnreadByte() // A byte has just been read.
			return true
		}
	}
}
