package layer

import (
	"fmt"
	"sync/atomic"
)

const (
	// maxLayerFiles bounds the memory that writing a layer takes, which is about 400 bytes a file.
	maxLayerFiles = 1_000_000
	// MaxImageFiles bounds the files in all the layers of an image.
	MaxImageFiles = 4_000_000
	// DefaultMaxImageBytes is the operator's default for their bytes.
	DefaultMaxImageBytes = 64 << 30
	// MaxLayers is twice what Docker allows.
	MaxLayers = 256

	// maxPathParts bounds the directories and links on the way to a file.
	maxPathParts = 4096
	maxLinks     = 40
)

// InvalidError says that the content of a layer is at fault, so that trying again cannot help.
type InvalidError struct{ Reason string }

func (e *InvalidError) Error() string { return e.Reason }

func invalid(format string, args ...any) error {
	return &InvalidError{Reason: fmt.Sprintf(format, args...)}
}

// Budget bounds what the layers of one image unpack to. Layers that are written at the same time may share one.
type Budget struct {
	MaxBytes     int64
	files, bytes atomic.Int64
}

// Spend counts files and bytes before they are written. Its error is an *InvalidError.
func (b *Budget) Spend(files, bytes int64) error {
	if b.files.Add(files) > MaxImageFiles {
		return invalid("it has more than the maximum of %d files", MaxImageFiles)
	}
	if bytes > b.MaxBytes || b.bytes.Add(bytes) > b.MaxBytes {
		return invalid("it unpacks to more than the maximum of %d MB", b.MaxBytes>>20)
	}
	return nil
}

// SpendLayer counts a shared layer that was written before.
func (b *Budget) SpendLayer(path string) error {
	layer, err := openShared(path)
	if err != nil {
		return err
	}
	defer layer.Close()
	return b.Spend(layer.Inodes/2, layer.size)
}
