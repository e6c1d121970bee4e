package wire

import (
	"bytes"
	"io"
	"net"
	"testing"
)

func FuzzFramesAreWrittenAsTheyWereRead(f *testing.F) {
	f.Add([]byte{byte(KindData), 0, 0, 0, 2, 'a', 'b', byte(KindEnd), 0, 0, 0, 0})
	f.Add([]byte{byte(KindData), 0xff, 0xff, 0xff, 0xff})
	f.Add([]byte{byte(kindLimit), 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, stream []byte) {
		var echoed bytes.Buffer
		in, out := NewConn(bytes.NewBuffer(stream)), NewConn(&echoed)
		for {
			frame, err := in.Read()
			if err != nil {
				break
			}
			if frame.Kind == 0 || frame.Kind >= kindLimit || out.Write(frame.Kind, frame.Payload) != nil {
				t.Fatalf("accepted a frame of kind %d and %d bytes", frame.Kind, len(frame.Payload))
			}
		}
		if !bytes.HasPrefix(stream, echoed.Bytes()) {
			t.Fatalf("read %q from %q", echoed.Bytes(), stream)
		}
	})
}

// startTunnel runs one end of a tunnel on stream until the test ends.
func startTunnel(t *testing.T, stream net.Conn, host bool) *Tunnel {
	t.Helper()
	conn := NewConn(stream)
	tunnel, err := NewTunnel(conn, KindTunnel, host)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = stream.Close()
		tunnel.Close()
	})
	go func() {
		for frame, err := conn.Read(); err == nil; frame, err = conn.Read() {
			tunnel.Deliver(frame.Payload)
		}
	}()
	return tunnel
}

func TestAPeerThatNeverClosesItsConnectionsLosesTheTunnel(t *testing.T) {
	near, far := net.Pipe()
	host, agent := startTunnel(t, near, true), startTunnel(t, far, false)
	for opened := range 2 * maxStreams {
		theirs, err := agent.Open()
		var ours net.Conn
		if err == nil {
			ours, err = host.Listener().Accept()
		}
		if err != nil {
			if opened < maxStreams {
				t.Errorf("after only %d connections: %v", opened, err)
			}
			return
		}
		_ = ours.Close()
		if opened < maxStreams {
			_, _ = io.Copy(io.Discard, theirs)
		}
	}
	t.Errorf("the host holds %d connections", host.session.NumStreams())
}
