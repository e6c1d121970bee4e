package api

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"
)

// A client may stall for defaultMaxStall, and must otherwise keep up minBytesPerSecond. Only the time spent
// waiting for the client counts, so waits and streams may last as long as they need.
const (
	defaultMaxStall   = 30 * time.Second
	minBytesPerSecond = 4 << 10
)

// pace puts deadlines on a request's body and its answer. finish must be called last.
func pace(w http.ResponseWriter, r *http.Request, maxStall time.Duration) (_ http.ResponseWriter, _ *http.Request, finish func()) {
	control := http.NewResponseController(w)
	body := &pacedBody{ReadCloser: r.Body, control: control, maxStall: maxStall, credit: maxStall, ended: r.ContentLength == 0}
	body.setDrainDeadline()
	// The request is copied, since net/http inspects the original's body to learn whether it was ever read.
	paced := *r
	paced.Body = body
	return &pacedWriter{ResponseWriter: w, control: control, maxStall: maxStall}, &paced, func() {
		body.setDrainDeadline()
		_ = control.SetWriteDeadline(time.Now().Add(maxStall))
	}
}

type pacedBody struct {
	io.ReadCloser
	control          *http.ResponseController
	maxStall, credit time.Duration
	ended            bool
	failure          error
}

// setDrainDeadline bounds net/http's own reading of what a handler left unread.
func (b *pacedBody) setDrainDeadline() {
	if !b.ended {
		_ = b.control.SetReadDeadline(time.Now().Add(b.credit))
	}
}

// Read returns a *jobs.Problem if the client is too slow or breaks off.
func (b *pacedBody) Read(buffer []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	if b.failure != nil {
		return 0, b.failure
	}
	start := time.Now()
	_ = b.control.SetReadDeadline(start.Add(b.credit))
	n, err := b.ReadCloser.Read(buffer)
	b.credit = min(b.credit-time.Since(start)+time.Duration(n)*time.Second/minBytesPerSecond, b.maxStall)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.failure = problem(http.StatusRequestTimeout, "the request's body came too slowly")
		return n, b.failure
	case errors.Is(err, io.EOF):
		b.ended = true
	case err != nil:
		b.failure = problem(http.StatusBadRequest, "the request's body broke off")
		return n, b.failure
	}
	_ = b.control.SetReadDeadline(time.Time{})
	return n, err
}

type pacedWriter struct {
	http.ResponseWriter
	control  *http.ResponseController
	maxStall time.Duration
}

func (w *pacedWriter) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, 128<<10) {
		if err := w.withDeadline(func() error {
			n, err := w.ResponseWriter.Write(chunk)
			written += n
			return err
		}); err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w *pacedWriter) FlushError() error { return w.withDeadline(w.control.Flush) }

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedWriter) withDeadline(write func() error) error {
	_ = w.control.SetWriteDeadline(time.Now().Add(w.maxStall))
	err := write()
	if err == nil {
		_ = w.control.SetWriteDeadline(time.Time{})
	}
	return err
}
