package agent

import (
	"io"

	"golang.org/x/sys/unix"
)

// Stdio returns the process's stdin and stdout as one stream to the host.
func Stdio() io.ReadWriter {
	return struct {
		io.Reader
		io.Writer
	}{pollable(unix.Stdin), pollable(unix.Stdout)}
}
