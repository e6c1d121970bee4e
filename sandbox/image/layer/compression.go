package layer

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// maxWindowBytes bounds the memory that a zstd stream can ask for. It is the most that zstd itself takes by default.
const maxWindowBytes = 128 << 20

// Decompress returns the bytes of a stream that may be compressed. As under Docker, its first bytes say how, and not
// its name or its media type. Closing the result does not close stream.
func Decompress(stream io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(stream, 256<<10)
	start, _ := buffered.Peek(6) // The next read repeats any error.
	var plain io.Reader = buffered
	var err error
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b\x08")):
		plain, err = gzip.NewReader(buffered)
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		if err == nil {
			return decoder.IOReadCloser(), nil
		}
	case bytes.HasPrefix(start, []byte("\xfd7zXZ\x00")):
		plain, err = xz.NewReader(buffered)
	case len(start) == 6 && bytes.HasPrefix(start, []byte("BZh")) && string(start[4:]) == "1A":
		plain = bzip2.NewReader(buffered)
	}
	if err != nil {
		return nil, invalid("it cannot be decompressed: %v", err)
	}
	return io.NopCloser(plain), nil
}
