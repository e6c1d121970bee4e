package setupcache

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"time"

	"example.com/kiln/internal/filecache"
)

// Entry is what one set-up wrote: either a layer to mount, or changes to apply.
type Entry struct {
	// Began is before all that the set-up did, and Ended after it.
	Began, Ended time.Time
	// Layer is the path of the layer, or "" if the entry has changes.
	Layer string

	file  *os.File
	close func()
}

// header starts an entry's file, where EROFS leaves room for it. Its times are in nanoseconds since 1970.
type header struct {
	Began, Ended int64
	IsLayer      bool
}

const headerBytes = 17

// readEntry calls release if it fails.
func readEntry(file *os.File, path string, release func()) (*Entry, error) {
	var h header
	if err := binary.Read(io.NewSectionReader(file, 0, headerBytes), binary.BigEndian, &h); err != nil {
		release()
		return nil, err
	}
	entry := &Entry{Began: time.Unix(0, h.Began), Ended: time.Unix(0, h.Ended), file: file, close: release}
	if h.IsLayer {
		entry.Layer = path
	}
	return entry, nil
}

// Close ends the use of the entry.
func (e *Entry) Close() { e.close() }

// Changes returns a new reader of what Source.Save wrote, for an entry that is no layer.
func (e *Entry) Changes() io.Reader { return changesOf(e.file) }

func changesOf(file *os.File) io.Reader {
	return io.NewSectionReader(file, headerBytes, math.MaxInt64-headerBytes)
}

// Source makes an entry.
type Source struct {
	// Save runs the set-up, and writes its changes. began is the time that the entry will have as its Began.
	Save func(began time.Time, changes io.Writer) error
	// ToLayer, if set, writes those changes as a layer, and says whether they can be one.
	ToLayer func(layer *os.File, changes io.Reader) (bool, error)
}

// write returns a file with no name, so that a crash leaves nothing behind.
func (s Source) write(dir filecache.Cache) (*os.File, error) {
	file, err := dir.Create()
	if err != nil {
		return nil, err
	}
	// A sandbox's clock may be a little behind the host's, and some tools compare only whole seconds.
	began := time.Now().Add(-time.Second).Truncate(time.Second)
	buffer := bufio.NewWriterSize(io.NewOffsetWriter(file, headerBytes), 256<<10)
	err = s.Save(began, buffer)
	h := header{Began: began.UnixNano(), Ended: time.Now().UnixNano()}
	if err == nil {
		err = buffer.Flush()
	}
	if err == nil && s.ToLayer != nil {
		file, h.IsLayer, err = s.convert(dir, file)
	}
	if err == nil {
		err = binary.Write(io.NewOffsetWriter(file, 0), binary.BigEndian, h)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// convert returns a layer in place of changes, or else changes. It closes the other.
func (s Source) convert(dir filecache.Cache, changes *os.File) (kept *os.File, isLayer bool, err error) {
	layer, err := dir.Create()
	if err != nil {
		return changes, false, err
	}
	isLayer, err = s.ToLayer(layer, bufio.NewReaderSize(changesOf(changes), 256<<10))
	if !isLayer || err != nil {
		return changes, false, errors.Join(err, layer.Close())
	}
	return layer, true, changes.Close()
}
