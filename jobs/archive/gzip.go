package archive

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
)

// unpacker stops a tar.gz whose headers or padding unpack without end.
type unpacker struct {
	plain  io.Reader
	walker *walker
}

func (u unpacker) Read(buffer []byte) (int, error) {
	w := u.walker
	if w.unpacked > w.maxBytes-w.remaining+int64(w.entries)*headerBytes+extraHeaderBytes {
		return 0, errTooManyHeaders
	}
	n, err := u.plain.Read(buffer)
	w.unpacked += int64(n)
	return n, err
}

func (w *walker) walkGzip(data []byte) error {
	plain, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("is damaged: %w", err)
	}
	bounded := unpacker{contextReader{w.ctx, plain}, w}
	if err := w.walkTar(bounded); err != nil {
		return err
	}
	// The checksum comes last.
	_, err = io.Copy(io.Discard, bounded)
	if err == nil || errors.Is(err, errTooManyHeaders) {
		return err
	}
	return fmt.Errorf("is damaged: %w", err)
}
