package eval

import (
	"errors"
	"os"

	"example.com/kiln/jobs"
)

// spool keeps blobs in a temporary file that has no name, so that nothing is left after a crash.
type spool struct {
	file *os.File
	size int64
}

// spooled is a blob in a spool.
type spooled struct {
	digest       string
	offset, size int64
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "kiln-eval-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &spool{file: file}, nil
}

func (s *spool) put(data []byte) (spooled, error) {
	blob := spooled{digest: jobs.Digest(data), offset: s.size, size: int64(len(data))}
	s.size += blob.size
	_, err := s.file.WriteAt(data, blob.offset)
	return blob, err
}

func (s *spool) get(blob spooled) ([]byte, error) {
	data := make([]byte, blob.size)
	_, err := s.file.ReadAt(data, blob.offset)
	return data, err
}
