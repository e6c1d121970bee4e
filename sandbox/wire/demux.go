package wire

import "io"

// demux holds the frames that Demux does not deliver itself.
type demux struct {
	// frames is closed, with err set, when the stream ends.
	frames chan Frame
	err    error
}

// Demux starts a goroutine that reads the stream and hands the payload of each Live frame to deliver.
// Read returns the other frames. The goroutine calls ended and returns when the stream fails, or when
// stop is closed while a frame waits to be read.
func (c *Conn) Demux(deliver func([]byte), stop <-chan struct{}, ended func()) {
	d := &demux{frames: make(chan Frame)}
	c.demux = d
	go func() {
		defer ended()
		defer close(d.frames)
		for {
			frame, err := c.readFrame()
			if err != nil {
				d.err = err
				return
			}
			if frame.Kind == KindLive {
				deliver(frame.Payload)
				continue
			}
			select {
			case d.frames <- frame:
			case <-stop:
				d.err = io.ErrClosedPipe
				return
			}
		}
	}()
}

func (d *demux) next() (Frame, error) {
	frame, open := <-d.frames
	if !open {
		return Frame{}, d.err
	}
	return frame, nil
}
