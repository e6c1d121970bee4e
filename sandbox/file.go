package sandbox

import (
	"context"
	"io/fs"
	"slices"

	"example.com/kiln/sandbox/wire"
)

// ReadFile returns the file at an absolute path, opened as the job's own program would open it.
// A *RefusedError has the Errno, which is EFBIG for a file of more than maxBytes.
func (s *Sandbox) ReadFile(ctx context.Context, path string, maxBytes int64) ([]byte, error) {
	var chunks [][]byte
	left := maxBytes
	send := func() error { return s.conn.Send(wire.KindReadFile, wire.ReadFile{Path: path, MaxBytes: maxBytes}) }
	_, err := s.request(ctx, send, func(frame wire.Frame) error {
		size := int64(len(frame.Payload))
		if frame.Kind != wire.KindData || size == 0 || size > left {
			return frame.Unexpected()
		}
		left -= size
		// Small frames are joined, so that the list of chunks stays short whatever the agent sends.
		if last := len(chunks) - 1; last >= 0 && len(chunks[last]) < 4<<10 {
			chunks[last] = append(chunks[last], frame.Payload...)
		} else {
			chunks = append(chunks, frame.Payload)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(chunks...), nil
}

// WriteFile writes the file at an absolute path as the job's own program would, and makes the
// directories above it. Only a new file gets mode. A *RefusedError has the Errno.
func (s *Sandbox) WriteFile(ctx context.Context, path string, mode fs.FileMode, data []byte) error {
	_, err := s.request(ctx, func() error {
		if err := s.conn.QueueMessage(wire.KindWriteFile, wire.WriteFile{Path: path, Mode: mode}); err != nil {
			return err
		}
		for chunk := range slices.Chunk(data, wire.ChunkBytes) {
			if err := s.conn.Queue(wire.KindData, chunk); err != nil {
				return err
			}
		}
		return s.conn.Write(wire.KindEnd, nil)
	}, nil)
	return err
}
