package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// directoryCounter stops zip.NewReader, which holds every entry of the central
// directory in memory, soon after it has read more of them than an archive may have.
type directoryCounter struct {
	data []byte
	// opened ends the counting, since the files may be zips themselves.
	opened  bool
	entries int
}

func (c *directoryCounter) ReadAt(buffer []byte, offset int64) (int, error) {
	// The search for the directory reads its last 65 KiB a second time.
	const signature, readTwice = "PK\x01\x02", 20_000
	n, err := bytes.NewReader(c.data).ReadAt(buffer, offset)
	if c.opened || n == 0 {
		return n, err
	}
	end := min(int(offset)+n+len(signature)-1, len(c.data))
	c.entries += bytes.Count(c.data[offset:end], []byte(signature))
	if c.entries > MaxEntries+readTwice {
		return 0, errTooManyEntries
	}
	return n, err
}

func (w *walker) walkZip(data []byte) error {
	counter := &directoryCounter{data: data}
	reader, err := zip.NewReader(counter, int64(len(data)))
	switch {
	case errors.Is(err, errTooManyEntries):
		return errTooManyEntries
	case err != nil:
		return fmt.Errorf("is damaged: %w", err)
	}
	counter.opened = true
	unclaimed := uint64(len(data))
	for _, file := range reader.File {
		// Entries that share their bytes would have those unpacked again and again.
		if file.CompressedSize64 > unclaimed {
			return fmt.Errorf("is damaged at %.200q: its entries overlap or are cut short", file.Name)
		}
		unclaimed -= file.CompressedSize64
		if err := w.visitZipped(file); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) visitZipped(file *zip.File) error {
	const encrypted, madeOnUnix, maxLinkBytes = 1, 3, 4096
	content, err := file.Open()
	if err != nil || file.Flags&encrypted != 0 {
		return fmt.Errorf("has %.200q, which is encrypted, damaged or not compressed by deflate", file.Name)
	}
	defer content.Close()

	entry := Entry{Path: file.Name, Mode: file.Mode() & (fs.ModeType | fs.ModePerm), ModTime: file.Modified}
	if onUnix := file.CreatorVersion>>8 == madeOnUnix; !onUnix || entry.Mode.Perm() == 0 {
		entry.Mode = entry.Mode.Type() | 0o644
		if !onUnix {
			entry.Path = strings.ReplaceAll(entry.Path, `\`, "/") // As some tools on Windows write it.
		}
		if strings.HasSuffix(entry.Path, "/") {
			entry.Mode = fs.ModeDir | 0o755
		}
	}
	switch entry.Mode.Type() {
	case 0:
		entry.Size = int64(min(file.UncompressedSize64, 1<<62))
	case fs.ModeSymlink:
		link, err := io.ReadAll(io.LimitReader(content, maxLinkBytes))
		if err != nil {
			return fmt.Errorf("is damaged at %.200q: %w", file.Name, err)
		}
		entry.Link = string(link)
	}
	return w.visitEntry(entry, content)
}
