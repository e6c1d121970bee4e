package sandbox

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Socket is a backend's end of a socket of packets to a process of its own that starts sandboxes.
type Socket struct{ conn *net.UnixConn }

// NewSocket also returns the other end, which the caller hands to the process and closes.
func NewSocket() (ours *Socket, theirs *os.File, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(ends[0]), "socket"), os.NewFile(uintptr(ends[1]), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return &Socket{conn.(*net.UnixConn)}, theirs, nil
}

// Send sends one packet with copies of files.
func (s *Socket) Send(packet []byte, files []*os.File) error {
	fds := make([]int, len(files))
	for i, file := range files {
		fds[i] = int(file.Fd())
	}
	_, _, err := s.conn.WriteMsgUnix(packet, unix.UnixRights(fds...), nil)
	return err
}

// HungUp says whether the process has ended. Its socket closes before the kernel kills its children for that.
func (s *Socket) HungUp() (hungUp bool) {
	if raw, err := s.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			polled := []unix.PollFd{{Fd: int32(fd)}}
			_, _ = unix.Poll(polled, 0)
			hungUp = polled[0].Revents&unix.POLLHUP != 0
		})
	}
	return hungUp
}

// Close tells the process to end. A nil socket is ignored.
func (s *Socket) Close() {
	if s != nil {
		_ = s.conn.Close()
	}
}
