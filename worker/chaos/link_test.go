package chaos

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// link carries one node's connections to a server, and can be made to fail as networks do.
type link struct {
	// delay is added to each packet. While silent is set, packets wait.
	delay  atomic.Int64
	silent atomic.Bool

	mu    sync.Mutex
	down  bool
	conns map[net.Conn]bool
}

func newLink(t testing.TB, socket, server string) *link {
	l, listener := &link{conns: map[net.Conn]bool{}}, must(net.Listen("unix", socket))
	var pumps sync.WaitGroup
	pumps.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("unix", server)
			if err != nil {
				near.Close()
				continue
			}
			l.add(near, far)
			pumps.Go(func() { l.pump(near, far) })
			pumps.Go(func() { l.pump(far, near) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		l.setDown(true)
		l.silent.Store(false)
		pumps.Wait()
	})
	return l
}

func (l *link) add(conns ...net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range conns {
		l.conns[conn] = true
		if l.down {
			conn.Close()
		}
	}
}

// setDown breaks every connection, and while down is set, each new one too.
func (l *link) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
	for conn := range l.conns {
		conn.Close()
	}
	clear(l.conns)
}

func (l *link) pump(from, to net.Conn) {
	defer from.Close()
	defer to.Close()
	packet := make([]byte, 64<<10)
	for {
		n, err := from.Read(packet)
		if err != nil {
			return
		}
		time.Sleep(time.Duration(l.delay.Load()))
		for l.silent.Load() {
			time.Sleep(20 * time.Millisecond)
		}
		if _, err := to.Write(packet[:n]); err != nil {
			return
		}
	}
}
