package api

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"

	"example.com/kiln/internal/jsonstream"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/records"
)

const (
	linesType = "application/x-ndjson"
	// heartbeat is how often an idle stream sends a sign of life, and how often any stream checks its key again.
	heartbeat = 15 * time.Second
)

// stream returns a response whose body write produces. The context of write ends when the server starts to shut
// down.
func (s *Server) stream(r *request, contentType string, write func(context.Context, http.ResponseWriter) error) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(stream huma.Context) {
		ctx, cancel := s.whileServing(stream.Context())
		defer cancel()
		_, w := humago.Unwrap(stream)
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("X-Accel-Buffering", "no")
		if r.Method == http.MethodHead {
			return
		}
		err := write(ctx, w)
		if err == nil {
			return
		}
		if spooling := w.(*spoolingWriter); !spooling.begun && ctx.Err() == nil {
			spooling.failure = err // The caller gets a problem, which says whether to try again.
			return
		}
		if ctx.Err() == nil {
			s.log.Warn("a stream broke off", "route", r.Pattern, "error", err)
		}
		// Breaking the connection is the only way left to say that this is not the end.
		panic(http.ErrAbortHandler)
	}}
}

// send releases the request's read budget, and flushes what was written. The caller must have dropped every
// reference to the data that it wrote.
func send(ctx context.Context, w http.ResponseWriter) error {
	if err := w.(*spoolingWriter).drain(ctx); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

// writeLines writes the values as JSON Lines.
func writeLines[T any](w io.Writer, values []T, options ...json.Options) error {
	buffered := bufio.NewWriter(w)
	encoder := jsonstream.NewEncoder(&lineEscaper{to: buffered}, options...)
	for i := range values {
		if err := encoder.Encode(&values[i]); err != nil {
			return err
		}
		_ = buffered.WriteByte('\n') // A failure comes back from the next write too.
	}
	return buffered.Flush()
}

// lineEscaper passes on JSON with the escapes of records.AppendLine.
type lineEscaper struct {
	to      io.Writer
	escaped []byte
}

func (e *lineEscaper) Write(data []byte) (int, error) {
	const chunkBytes = 32 << 10
	for rest := data; len(rest) > 0; {
		chunk := rest
		if len(chunk) > chunkBytes {
			chunk = rest[:jobs.WholeRunes(rest[:chunkBytes])]
		}
		rest = rest[len(chunk):]
		e.escaped = records.AppendLine(e.escaped[:0], chunk)
		if _, err := e.to.Write(bytes.TrimSuffix(e.escaped, []byte("\n"))); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
