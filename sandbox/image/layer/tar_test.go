package layer_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/iotest"

	"example.com/kiln/sandbox/image/layer"
	lt "example.com/kiln/sandbox/image/layer/layertest"
)

// A connection that closes early gives an error that wraps io.EOF.
func TestAStreamThatFailsIsNeverTakenForAShorterArchive(t *testing.T) {
	packed := lt.Tar(t, lt.File("one", "1"), lt.File("two", "2"))
	broken := fmt.Errorf("the connection closed: %w", io.EOF)
	for cut := 0; cut <= len(packed); cut += 128 {
		stream := io.MultiReader(bytes.NewReader(packed[:cut]), iotest.ErrReader(broken))
		if err := layer.ReadArchive(t.Context(), stream, func(*tar.Header, io.Reader) error { return nil }); !errors.Is(err, broken) {
			t.Errorf("after %d bytes, got %v", cut, err)
		}
	}
}
