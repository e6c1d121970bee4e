package spool

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"testing"
)

func TestAnyPartReadsBackAndNoFileHasAName(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var s Spool
	defer s.Close()
	var want []byte
	for _, size := range []int{0, 10, MemoryBytes - 10, 1, 3 * MemoryBytes, 0, MemoryBytes, 7} {
		data := make([]byte, size)
		_, _ = source.Read(data)
		if n, err := s.Write(data); n != size || err != nil {
			t.Fatalf("writing %d bytes gave %d, %v", size, n, err)
		}
		if size == 10 {
			if err := s.Flush(); err != nil || s.tail != nil {
				t.Fatalf("flushing left %d bytes in memory: %v", len(s.tail), err)
			}
		}
		want = append(want, data...)
		for _, from := range []int{0, random.IntN(len(want) + 1), max(len(want)-20, 0)} {
			got, err := io.ReadAll(io.NewSectionReader(&s, int64(from), s.Size()))
			if err != nil || !bytes.Equal(got, want[from:]) {
				t.Fatalf("from %d of %d: got %d bytes, %v", from, len(want), len(got), err)
			}
		}
	}
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("the directory holds %v, %v", left, err)
	}
}
