package agent

import (
	"context"
	"os"
	"slices"
	"sort"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// outputLog keeps the latest output of a live process, so that a reader can come late or come back.
//
// Output that an attached reader has yet to get is never dropped: the process waits instead, as on a pipe.
// With no reader, the oldest output makes way for the newest.
type outputLog struct {
	mu sync.Mutex
	// changed is signalled whenever any field below has changed.
	changed *sync.Cond
	chunks  []outputChunk
	// end is the offset that the next byte will have.
	end     int64
	readers []*outputReader
	// awaitingReader holds back dropping for a short while after the start, for a caller who is about to attach.
	awaitingReader bool
	hadReader      bool
	exit           *wire.Exit
}

// outputChunk is a run of bytes of one stream. Its offset counts the bytes of both.
type outputChunk struct {
	kind   wire.Kind
	offset int64
	data   []byte
}

func (c outputChunk) end() int64 { return c.offset + int64(len(c.data)) }

const (
	firstReaderTimeout = 5 * time.Second
	maxChunkBytes      = 32 << 10
	// maxChunks bounds the cost of a process that writes to its two streams in turn, a byte at a time.
	maxChunks = 4096
)

func newOutputLog() *outputLog {
	l := &outputLog{awaitingReader: true}
	l.changed = sync.NewCond(&l.mu)
	time.AfterFunc(firstReaderTimeout, func() { l.update(func() { l.awaitingReader = false }) })
	return l
}

func (l *outputLog) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Broadcast()
}

// copyFrom keeps what is read from pipe until it ends. If its deadline passes, what is in it then is kept too.
func (l *outputLog) copyFrom(kind wire.Kind, pipe *os.File) {
	buffer := make([]byte, maxChunkBytes)
	for {
		n, err := pipe.Read(buffer)
		if err != nil {
			break
		}
		l.append(kind, buffer[:n])
	}
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		// A pipe holds no more than this. A process that is left may go on filling it for ever.
		for left := 1 << 20; left > 0; {
			n, err := unix.Read(int(fd), buffer)
			if err != nil || n == 0 {
				return
			}
			l.append(kind, buffer[:n])
			left -= n
		}
	})
}

func (l *outputLog) append(kind wire.Kind, data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.isFull() {
		if l.isOldestUnread() {
			l.changed.Wait()
			continue
		}
		l.chunks[0].data = nil
		l.chunks = l.chunks[1:]
	}
	last := len(l.chunks) - 1
	if last >= 0 && l.chunks[last].kind == kind && len(l.chunks[last].data)+len(data) <= maxChunkBytes {
		l.chunks[last].data = append(l.chunks[last].data, data...)
	} else {
		l.chunks = append(l.chunks, outputChunk{kind: kind, offset: l.end, data: slices.Clone(data)})
	}
	l.end += int64(len(data))
	l.changed.Broadcast()
}

// isFull says whether the log would still hold wire.KeptOutputBytes without its oldest chunk.
func (l *outputLog) isFull() bool {
	return len(l.chunks) >= maxChunks || len(l.chunks) > 0 && l.end-l.chunks[0].end() >= wire.KeptOutputBytes
}

func (l *outputLog) isOldestUnread() bool {
	return l.awaitingReader || slices.ContainsFunc(l.readers, func(r *outputReader) bool { return r.offset < l.chunks[0].end() })
}

// awaited says whether the log has never had a reader, and about how many bytes it keeps.
func (l *outputLog) awaited() (bytes int64, awaited bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(l.end, wire.KeptOutputBytes), !l.hadReader
}

func (l *outputLog) finish(exit wire.Exit) { l.update(func() { l.exit = &exit }) }

// state returns how many bytes were written, and the exit once all of them have been.
func (l *outputLog) state() (int64, *wire.Exit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end, l.exit
}

// outputReader is one reader's place in a log.
type outputReader struct {
	log    *outputLog
	offset int64
}

// newReader returns a reader that lasts until ctx ends. An offset that is negative, or past the end, means the end.
func (l *outputLog) newReader(ctx context.Context, offset int64) *outputReader {
	r := &outputReader{log: l, offset: offset}
	l.update(func() {
		if offset < 0 || offset > l.end {
			r.offset = l.end
		}
		l.readers, l.awaitingReader, l.hadReader = append(l.readers, r), false, true
	})
	context.AfterFunc(ctx, func() {
		l.update(func() { l.readers = slices.DeleteFunc(l.readers, func(other *outputReader) bool { return other == r }) })
	})
	return r
}

// next waits for the next chunk, or for the exit once there are no more. ctx is that of newReader.
func (r *outputReader) next(ctx context.Context) (outputChunk, *wire.Exit, error) {
	l := r.log
	l.mu.Lock()
	defer l.mu.Unlock()
	for r.offset == l.end && l.exit == nil && ctx.Err() == nil {
		l.changed.Wait()
	}
	if ctx.Err() != nil {
		return outputChunk{}, nil, ctx.Err()
	}
	if r.offset == l.end {
		return outputChunk{}, l.exit, nil
	}
	chunk := l.chunks[sort.Search(len(l.chunks), func(i int) bool { return l.chunks[i].end() > r.offset })]
	if skipped := r.offset - chunk.offset; skipped > 0 {
		chunk.offset, chunk.data = r.offset, chunk.data[skipped:]
	}
	r.offset = chunk.end()
	l.changed.Broadcast()
	return chunk, nil, nil
}
