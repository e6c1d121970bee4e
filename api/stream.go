package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs/records"
)

const (
	linesType = "application/x-ndjson"
	// heartbeat is how often an idle stream shows that it lives, and any stream checks its key again.
	heartbeat = 15 * time.Second
)

// stream answers with what write writes. Its context ends when the server starts to shut down.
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
		if err := write(ctx, w); err != nil {
			if ctx.Err() == nil {
				s.log.Warn("a stream broke off", "route", r.Pattern, "error", err)
			}
			// Breaking the connection is the only way left to say that this is not the end.
			panic(http.ErrAbortHandler)
		}
	}}
}

// send writes a piece of a stream and flushes it.
func send(w http.ResponseWriter, text []byte) error {
	if _, err := w.Write(text); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

// encodeLines returns the values as JSON Lines.
func encodeLines[T any](values []T, options ...json.Options) (text []byte, err error) {
	for _, value := range values {
		line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.JoinOptions(options...))
		if err != nil {
			return nil, err
		}
		text = records.AppendLine(text, line)
	}
	return text, nil
}
