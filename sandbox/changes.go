package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"example.com/kiln/sandbox/wire"
)

// ErrTooManyChanges says that the changed files are larger than the sandbox could hold. Sparse files can be,
// because they are saved at their full size.
var ErrTooManyChanges = errors.New("the changed files are larger than the sandbox's disk")

// SaveChanges writes to w all that has changed in the sandbox's files since it started, wherever the sandbox can
// write, but for the directories in without. It keeps owners, modes, set-id bits, modification times, links, FIFOs and
// deletions. It leaves out sockets and extended attributes. Processes go on meanwhile.
//
// The bytes come from the sandbox, so they are good only for ApplyChanges and package layer. Never unpack them on the host.
// The sandbox survives an error of w, ErrTooManyChanges, and a *RefusedError for a file that cannot be read.
func (s *Sandbox) SaveChanges(ctx context.Context, w io.Writer, without ...string) error {
	bytesLeft := s.spec.maxChangesBytes()
	send := func() error {
		return s.conn.Send(wire.KindSaveChanges, wire.SaveChanges{Without: without, MaxBytes: s.spec.maxChangesBytes()})
	}
	var writeErr error
	done, err := s.requestWithin(ctx, s.spec.changesTimeout(), send, func(frame wire.Frame) error {
		bytesLeft -= int64(len(frame.Payload))
		if frame.Kind != wire.KindData || len(frame.Payload) == 0 || bytesLeft < 0 {
			return frame.Unexpected()
		}
		if writeErr == nil {
			_, writeErr = w.Write(frame.Payload)
		}
		return nil
	})
	switch {
	case writeErr != nil:
		return fmt.Errorf("save changes: %w", writeErr)
	case err != nil && done.Errno == syscall.EFBIG:
		return ErrTooManyChanges
	}
	return err
}

// ApplyChanges repeats what SaveChanges saved, in a new sandbox with the same Image, Root, Disk and Writable.
// A *RefusedError says that the files did not fit or could not be written. Some of them may be there then.
func (s *Sandbox) ApplyChanges(ctx context.Context, r io.Reader) error {
	var readErr error
	_, err := s.requestWithin(ctx, s.spec.changesTimeout(), func() error {
		err := s.conn.Queue(wire.KindApplyChanges, nil)
		buffer := make([]byte, wire.ChunkBytes)
		for err == nil && readErr == nil {
			var n int
			n, readErr = r.Read(buffer)
			if n > 0 {
				err = s.conn.Queue(wire.KindData, buffer[:n])
			}
		}
		if err != nil {
			return err
		}
		return s.conn.Write(wire.KindEnd, nil)
	}, nil)
	if readErr != nil && !errors.Is(readErr, io.EOF) {
		return fmt.Errorf("read saved changes: %w", readErr)
	}
	return err
}

// maxChangesBytes bounds what SaveChanges writes: all that the sandbox can hold, and a share for the files' headers.
func (s Spec) maxChangesBytes() int64 {
	const headerShare, headerBytes = 8, 256 << 20
	held := s.DiskBytes + min(s.DiskBytes, s.MemoryBytes) // A disk, and wire.ShmDir.
	if !s.Disk {
		held = s.DiskBytes * int64(len(wire.ScratchDirs)+1)
	}
	return held + held/headerShare + headerBytes
}

// changesTimeout allows for a slow disk that is full.
func (s Spec) changesTimeout() time.Duration {
	const slowBytesPerSecond = 20 << 20
	return requestTimeout + time.Duration(s.DiskBytes/slowBytesPerSecond)*time.Second
}
