package agent

import (
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/kiln/sandbox/wire"
)

// streams moves bytes between the host and a command's pipes. It ignores a
// broken connection: the agent's reader sees that too, and ends the sandbox.
type streams struct {
	conn    *wire.Conn
	outputs map[wire.Kind]*os.File
	stdin   *os.File
	// input buffers the one chunk that the host may send before it is asked.
	input   chan []byte
	running sync.WaitGroup
}

func startStreams(conn *wire.Conn, p *process, reply *os.File) *streams {
	s := &streams{
		conn: conn, stdin: p.stdin, input: make(chan []byte, 1),
		outputs: map[wire.Kind]*os.File{wire.KindStdout: p.stdout, wire.KindStderr: p.stderr, wire.KindReply: reply},
	}
	for kind, pipe := range s.outputs {
		_ = pipe.SetReadDeadline(time.Time{})
		s.running.Go(func() { s.forward(kind, pipe) })
	}
	s.running.Go(func() {
		for chunk := range s.input {
			if _, err := s.stdin.Write(chunk); err == nil {
				_ = conn.Write(wire.KindMore, nil)
			}
		}
	})
	return s
}

// forward starts with a small buffer, since every page that the agent touches is paid for by each job.
func (s *streams) forward(kind wire.Kind, pipe *os.File) {
	buffer := make([]byte, 2<<10)
	for {
		n, err := pipe.Read(buffer)
		if err != nil {
			break
		}
		_ = s.conn.Write(kind, buffer[:n])
		if n == len(buffer) && n < 64<<10 {
			buffer = make([]byte, 64<<10)
		}
	}

	// What is in the pipe now was written before the command ended. A survivor may add more forever.
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		pending, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		for pending > 0 {
			n, err := unix.Read(int(fd), buffer)
			if err != nil || n == 0 {
				return
			}
			_ = s.conn.Queue(kind, buffer[:n])
			pending -= n
		}
	})
}

// finish passes on the output that is left, without waiting for the pipes to close.
func (s *streams) finish() {
	close(s.input)
	past := time.Unix(1, 0)
	_ = s.stdin.SetWriteDeadline(past)
	for _, pipe := range s.outputs {
		_ = pipe.SetReadDeadline(past)
	}
	s.running.Wait()
	_ = s.stdin.SetWriteDeadline(time.Time{})
}

// discard keeps reading a pipe that surviving processes hold, so that they do not die of SIGPIPE.
func discard(pipe *os.File) {
	_ = pipe.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, pipe)
	_ = pipe.Close()
}
