package guest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Port is the vsock port on which the agent waits for the host. Each connection
// first gets one line: empty if the guest is ready, or else why it is not. The
// host may hang up then, to take a snapshot. The first connection on which the
// host speaks is the only one that is served.
const Port = 1

// DeviceVariable is set on the kernel's command line to a virtio port to use in
// place of vsock, under a hypervisor that has none.
const DeviceVariable = "KILN_DEVICE"

// listener gives streams to the host.
type listener interface {
	accept() (*os.File, error)
	io.Closer
}

func listen() (listener, error) {
	if path := os.Getenv(DeviceVariable); path != "" {
		return openPort(path)
	}
	socket, err := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Bind(socket, &unix.SockaddrVM{CID: unix.VMADDR_CID_ANY, Port: Port}); err != nil {
		return nil, err
	}
	return vsockListener(socket), unix.Listen(socket, 1)
}

// awaitHost returns the stream on which the host has begun to speak, and stops
// listening. A guest whose preparation failed only ever tells the host why.
func awaitHost(listener listener, unprepared error) (io.ReadWriter, error) {
	defer listener.Close()
	greeting := "\n"
	if unprepared != nil {
		greeting = strings.ReplaceAll(unprepared.Error(), "\n", "; ") + "\n"
	}
	for {
		stream, err := listener.accept()
		if err != nil {
			return nil, fmt.Errorf("accept: %w", err)
		}
		reader := bufio.NewReader(stream)
		_, err = stream.WriteString(greeting)
		if err == nil {
			_, err = reader.Peek(1)
		}
		if err == nil && unprepared == nil {
			return struct {
				io.Reader
				io.Writer
			}{reader, stream}, nil
		}
		stream.Close()
	}
}

type vsockListener int

func (l vsockListener) accept() (*os.File, error) {
	for {
		socket, _, err := unix.Accept4(int(l), unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err == nil {
			return os.NewFile(uintptr(socket), "vsock"), nil
		}
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ECONNABORTED) {
			return nil, err
		}
	}
}

func (l vsockListener) Close() error { return unix.Close(int(l)) }

// portListener gives its one stream once.
type portListener struct{ port *os.File }

func openPort(path string) (listener, error) {
	// The hypervisor announces its ports while init is already running.
	const timeout, interval = time.Minute, 10 * time.Millisecond
	for deadline := time.Now().Add(timeout); ; time.Sleep(interval) {
		port, err := os.OpenFile(path, os.O_RDWR, 0)
		if err == nil || time.Now().After(deadline) {
			return &portListener{port: port}, err
		}
	}
}

func (l *portListener) accept() (*os.File, error) {
	port := l.port
	l.port = nil
	if port == nil {
		return nil, io.EOF
	}
	return port, nil
}

func (l *portListener) Close() error { return nil }
