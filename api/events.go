package api

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"example.com/kiln/api/watch"
	"example.com/kiln/internal/jsonstream"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

const eventsType = "text/event-stream"

func (s *Server) addEventRoutes() {
	handle(s, route{
		id: "get-events", method: http.MethodGet, path: "/v1/jobs/{id}/events", scope: store.ScopeRead,
		summary: "Follow a job's output as server-sent events", gives: &media{eventsType, eventSchema[jobs.Event]},
	}, s.getEvents)
	s.huma.OpenAPI().Paths["/v1/jobs/{id}/events"].Get.Responses["204"] = &huma.Response{Description: "The cursor is that of the last event."}
}

// eventSchema describes one server-sent event, whose data is the JSON of a T.
func eventSchema[T any](registry huma.Registry) *huma.Schema {
	data := &huma.Schema{Type: huma.TypeString, Extensions: map[string]any{
		"contentMediaType": "application/json", "contentSchema": schemaOf[T](registry),
	}}
	return &huma.Schema{
		Type: huma.TypeObject, Required: []string{"id", "event", "data"},
		Properties: map[string]*huma.Schema{"id": {Type: huma.TypeString}, "event": {Type: huma.TypeString}, "data": data},
	}
}

type eventsInput struct {
	IDParam
	LastEventID string `header:"Last-Event-ID" doc:"Resume after the event that had this id."`
	Cursor      string `query:"cursor" doc:"The same as Last-Event-ID, which wins."`
	Follow      bool   `query:"follow" default:"true" doc:"With false, the stream ends at the present."`
}

func (s *Server) getEvents(ctx context.Context, r *request, in *eventsInput) (*huma.StreamResponse, error) {
	if _, err := s.store.State(ctx, r.tenant(), in.ID); err != nil {
		return nil, err
	}
	cursor := cmp.Or(in.LastEventID, in.Cursor)
	if cursor == watch.DoneCursor {
		// This is how an EventSource is told to stop reconnecting.
		return &huma.StreamResponse{Body: func(stream huma.Context) { stream.SetStatus(http.StatusNoContent) }}, nil
	}
	from, err := watch.ParseCursor(cursor)
	if err != nil {
		return nil, fieldProblem("cursor", "is not the id of one of this job's events")
	}
	return s.stream(r, eventsType, func(ctx context.Context, w http.ResponseWriter) error {
		return s.sendEvents(w, r, s.watcher.Events(ctx, r.tenant(), in.ID, from, in.Follow))
	}), nil
}

// sendEvents writes the events as they come. It releases the read budget only when the request ends, since the
// last events all come from one result.
func (s *Server) sendEvents(w http.ResponseWriter, r *request, events iter.Seq2[jobs.Event, error]) error {
	lastHeartbeat := time.Now()
	for event, err := range events {
		if err != nil {
			return err
		}
		if time.Since(lastHeartbeat) >= heartbeat {
			lastHeartbeat = time.Now()
			if _, err := s.authorize(r.Request, store.ScopeRead); err != nil {
				return err
			}
			_, _ = io.WriteString(w, ":\n\n") // A failure comes back from the flush too.
		}
		if event.Type != "" {
			if err := writeEvent(w, event.Cursor, event.Type, event); err != nil {
				return err
			}
		}
		if err := http.NewResponseController(w).Flush(); err != nil {
			return err
		}
	}
	return nil
}

func writeEvent(w io.Writer, cursor string, kind jobs.EventType, event any) error {
	if _, err := fmt.Fprintf(w, "id: %s\nevent: %s\ndata: ", cursor, kind); err != nil {
		return err
	}
	// JSON has no bare line break, so what a job prints cannot pass for an event.
	if err := jsonstream.Write(w, event); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n\n")
	return err
}
