package judge0

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"

	"example.com/kiln/jobs"
)

const (
	// maxExtractBytes is Judge0's own bound on what additional files unpack to.
	maxExtractBytes = 10 << 20
	// maxZipEntries is the most that a plain zip can count.
	maxZipEntries = 65_535
)

// unzip returns the files of a zip. It does not check their paths, since admission does.
func unzip(data []byte) (map[string]jobs.Content, error) {
	// The reader takes memory for every entry before it can be asked how many there are.
	if entries := bytes.Count(data, []byte("PK\x01\x02")); entries > maxZipEntries {
		return nil, fmt.Errorf("has more than the maximum of %d entries", maxZipEntries)
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errors.New("is not a zip file")
	}
	files, remaining, unread := map[string]jobs.Content{}, uint64(maxExtractBytes), uint64(len(data))
	for _, file := range archive.File {
		switch {
		case file.Mode().IsDir():
			continue
		case !file.Mode().IsRegular():
			return nil, fmt.Errorf("%.80q is not a regular file", file.Name)
		case file.UncompressedSize64 > remaining:
			return nil, fmt.Errorf("unpacks to more than %d KB", maxExtractBytes>>10)
		case file.CompressedSize64 > unread:
			// Each of them would read the same bytes again.
			return nil, errors.New("has entries that overlap")
		}
		remaining -= file.UncompressedSize64
		unread -= file.CompressedSize64
		content, err := readZipped(file)
		if err != nil {
			return nil, fmt.Errorf("%.80q cannot be unpacked: %w", file.Name, err)
		}
		files[path.Clean(file.Name)] = jobs.Content{Data: content}
	}
	return files, nil
}

// readZipped fails past the file's declared size.
func readZipped(file *zip.File) ([]byte, error) {
	reader, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}
