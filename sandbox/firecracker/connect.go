package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"example.com/kiln/sandbox/agent/guest"
)

// dial connects to a socket in the jail, whose own path may be too long for a socket address.
func (m *machine) dial(ctx context.Context, name string) (net.Conn, error) {
	root, err := os.Open(m.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return new(net.Dialer).DialContext(ctx, "unix", fmt.Sprintf("/proc/self/fd/%d/%s", root.Fd(), name))
}

func (m *machine) dialAPI(ctx context.Context) (net.Conn, error) {
	return m.await(ctx, func() (net.Conn, error) { return m.dial(ctx, apiFile) })
}

// connect waits until the agent says that it is ready.
func (m *machine) connect(ctx context.Context) error {
	conn, err := m.await(ctx, func() (net.Conn, error) { return m.dialGuest(ctx) })
	if err != nil {
		return fmt.Errorf("wait for the guest: %w", err)
	}
	m.Conn = conn
	m.undo = append(m.undo, sync.OnceValue(conn.Close))
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	err = readGreeting(conn)
	stop()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// dialGuest asks Firecracker for a connection to the agent's port. It hangs up if nobody listens there yet.
func (m *machine) dialGuest(ctx context.Context) (net.Conn, error) {
	conn, err := m.dial(ctx, vsockFile)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	var answer string
	_, err = fmt.Fprintf(conn, "CONNECT %d\n", guest.Port)
	if err == nil {
		answer, err = readLine(conn)
	}
	if err == nil && !strings.HasPrefix(answer, "OK ") {
		err = fmt.Errorf("vsock answered %q", answer)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func readGreeting(stream io.Reader) error {
	reason, err := readLine(stream)
	if err != nil {
		return fmt.Errorf("wait for the agent: %w", err)
	}
	if reason != "" {
		return fmt.Errorf("the guest cannot run jobs: %q", reason)
	}
	return nil
}

// readLine takes nothing from the stream past the line's end.
func readLine(stream io.Reader) (string, error) {
	line := make([]byte, 2<<10)
	for i := range line {
		if _, err := io.ReadFull(stream, line[i:i+1]); err != nil {
			return "", err
		}
		if line[i] == '\n' {
			return string(line[:i]), nil
		}
	}
	return string(line), nil
}

// await repeats try until it works or Firecracker ends. Nothing announces that
// a socket has a listener, so it polls, at a tenth of the time waited so far.
func (m *machine) await(ctx context.Context, try func() (net.Conn, error)) (net.Conn, error) {
	for began := time.Now(); ; {
		conn, err := try()
		if err == nil {
			return conn, nil
		}
		select {
		case <-m.exited:
			if m.exit != nil {
				return nil, fmt.Errorf("firecracker ended: %w", m.exit)
			}
			return nil, errors.New("firecracker ended: the guest shut down")
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(max(time.Since(began)/10, 500*time.Microsecond)):
		}
	}
}
