package wire

import (
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// ProxyAddress is where, inside a sandbox, the agent takes connections for the host's proxy.
const ProxyAddress = "127.0.0.1:61080"

// Tunnel carries many connections between a sandbox and the host, in frames of one kind: Tunnel frames
// while one command runs, or Live frames for the life of a held sandbox. It is the sandbox's only way out.
type Tunnel struct {
	session  *yamux.Session
	incoming *io.PipeWriter
	link     *link
}

const (
	acceptBacklog = 64
	// maxStreams is more than a correct peer has open. Each may hold a window of 256 KiB.
	maxStreams = 512
)

// NewTunnel starts one end of a tunnel on conn. The agent's end opens connections to the
// proxy. The host's end opens those of DialLoopback, or of live calls.
func NewTunnel(conn *Conn, kind Kind, host bool) (*Tunnel, error) {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive, config.LogOutput = false, io.Discard
	// A write waits for as long as the tunnel is suspended. A peer that hangs is destroyed by other means.
	config.ConnectionWriteTimeout, config.StreamOpenTimeout = time.Hour, 0
	config.AcceptBacklog = acceptBacklog
	start := yamux.Client
	if host {
		start = yamux.Server
	}
	reader, writer := io.Pipe()
	t := &Tunnel{incoming: writer, link: &link{PipeReader: reader, conn: conn, kind: kind}}
	var err error
	t.session, err = start(t.link, config)
	return t, err
}

// Deliver hands over the payload of one of the tunnel's frames. After the tunnel has broken it is dropped.
// A peer that leaves too many connections open breaks the tunnel.
func (t *Tunnel) Deliver(payload []byte) {
	_, _ = t.incoming.Write(payload)
	if t.session.NumStreams() > maxStreams {
		_ = t.incoming.Close()
	}
}

// Crowded says whether so many connections are open that a few more could break the tunnel. That happens
// when the host has given many up, and the sandbox's servers have not closed their ends.
func (t *Tunnel) Crowded() bool { return t.session.NumStreams() >= maxStreams-2*acceptBacklog }

// Open starts a connection. Closing it ends only what it sends.
func (t *Tunnel) Open() (net.Conn, error) { return t.session.Open() }

// Listener accepts the connections that the other end opens, until Close.
func (t *Tunnel) Listener() net.Listener { return t.session }

// Suspend returns once no frame is being sent, and holds back all others until Resume or Close.
func (t *Tunnel) Suspend() {
	t.link.mu.Lock()
	defer t.link.mu.Unlock()
	if t.link.resumed == nil {
		t.link.resumed = make(chan struct{})
	}
}

// Resume undoes Suspend.
func (t *Tunnel) Resume() {
	t.link.mu.Lock()
	defer t.link.mu.Unlock()
	t.link.resume()
}

// Close ends every connection. Once it returns, no more frames are sent.
func (t *Tunnel) Close() {
	_ = t.session.Close()
	_ = t.link.Close()
}

// link is the byte stream beneath a tunnel.
type link struct {
	*io.PipeReader
	conn *Conn
	kind Kind

	mu     sync.Mutex
	closed bool
	// resumed is set while the link is suspended, and is closed when that ends.
	resumed chan struct{}
}

func (l *link) resume() {
	if l.resumed != nil {
		close(l.resumed)
		l.resumed = nil
	}
}

func (l *link) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.resumed != nil {
		resumed := l.resumed
		l.mu.Unlock()
		<-resumed
		l.mu.Lock()
	}
	if l.closed {
		return 0, io.ErrClosedPipe
	}
	for chunk := range slices.Chunk(data, ChunkBytes) {
		if err := l.conn.Write(l.kind, chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (l *link) Close() error {
	err := l.PipeReader.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.resume()
	return err
}
