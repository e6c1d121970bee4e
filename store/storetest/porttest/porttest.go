// Package porttest reserves TCP ports for servers that a test must tell where to listen.
package porttest

import (
	"testing"

	"golang.org/x/sys/unix"
)

// Reserve returns a port of 127.0.0.1 that the kernel hands to nobody else until the test ends.
// It stays bound, with no listener, so a server that sets SO_REUSEADDR, as those of Go
// and Redis do, can listen on it any number of times. In between, it refuses connections.
func Reserve(t testing.TB) int {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatalf("reserve a port: %v", err)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	check(err)
	t.Cleanup(func() { check(unix.Close(socket)) })
	check(unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	check(unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	bound, err := unix.Getsockname(socket)
	check(err)
	return bound.(*unix.SockaddrInet4).Port
}
