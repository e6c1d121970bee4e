package api

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/await"
	"example.com/kiln/store"
)

const eventsType = "text/event-stream"

func (s *Server) addEventRoutes() {
	handle(s, route{
		id: "get-events", method: http.MethodGet, path: "/v1/jobs/{id}/events", scope: store.ScopeRead,
		summary: "Follow a job's output as server-sent events", gives: &media{eventsType, eventSchema},
	}, s.getEvents)
	s.huma.OpenAPI().Paths["/v1/jobs/{id}/events"].Get.Responses["204"] = &huma.Response{Description: "The cursor is that of the last event."}
}

// eventSchema describes one server-sent event, whose data is the JSON of a jobs.Event.
func eventSchema(registry huma.Registry) *huma.Schema {
	data := &huma.Schema{Type: huma.TypeString, Extensions: map[string]any{
		"contentMediaType": "application/json", "contentSchema": schemaOf[jobs.Event](registry),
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
	if _, err := s.store.Result(ctx, r.tenant(), in.ID); err != nil {
		return nil, err
	}
	cursor := cmp.Or(in.LastEventID, in.Cursor)
	if cursor == await.DoneCursor {
		// This is how an EventSource is told to stop reconnecting.
		return &huma.StreamResponse{Body: func(stream huma.Context) { stream.SetStatus(http.StatusNoContent) }}, nil
	}
	from, err := await.ParseCursor(cursor)
	if err != nil {
		return nil, fieldProblem("cursor", "is not the id of one of this job's events")
	}
	return s.stream(r, eventsType, func(ctx context.Context, w http.ResponseWriter) error {
		return s.sendEvents(w, r, s.watcher.Events(ctx, r.tenant(), in.ID, from, in.Follow))
	}), nil
}

func (s *Server) sendEvents(w http.ResponseWriter, r *request, events iter.Seq2[jobs.Event, error]) error {
	lastBeat := time.Now()
	for event, err := range events {
		var text []byte
		if err == nil && event.Type != "" {
			text, err = json.Marshal(event, jsontext.AllowInvalidUTF8(true))
			// JSON has no bare line break, so what a job prints cannot pass for an event.
			text = fmt.Appendf(nil, "id: %s\nevent: %s\ndata: %s\n\n", event.Cursor, event.Type, text)
		}
		if err == nil && time.Since(lastBeat) >= heartbeat {
			lastBeat, text = time.Now(), append(text, ":\n\n"...)
			_, err = s.authorize(r.Request, store.ScopeRead)
		}
		if err == nil {
			err = send(w, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
