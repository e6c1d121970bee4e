package envd

import (
	"context"
	"strings"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
)

func (h *Handler) addWatchRoutes() {
	const service = "/filesystem.Filesystem/"
	streaming(h, service+"WatchDir", call.watchDir)
	unary(h, service+"CreateWatcher", call.createWatcher)
	unary(h, service+"GetWatcherEvents", call.getWatcherEvents)
	unary(h, service+"RemoveWatcher", call.removeWatcher)
}

// watchRequest lacks allowNetworkMounts, since a sandbox has none.
type watchRequest struct {
	Path         string `json:"path"`
	Recursive    bool   `json:"recursive"`
	IncludeEntry bool   `json:"includeEntry"`
}

type watcherMessage struct {
	WatcherID string `json:"watcherId"`
}

type fileEvent struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Entry *entry `json:"entry,omitzero"`
}

func eventOf(change livecall.Change) fileEvent {
	event := fileEvent{Name: change.Name, Type: "EVENT_TYPE_" + strings.ToUpper(change.Kind)}
	if change.File != nil {
		event.Entry = new(entryOf(*change.File))
	}
	return event
}

func (c call) createWatcher(ctx context.Context, request *watchRequest) (watcherMessage, error) {
	id, err := c.files().Watch(ctx, c.resolveClean(request.Path), livecall.WatchOptions{Recursive: request.Recursive, Describe: request.IncludeEntry})
	return watcherMessage{id}, err
}

func (c call) removeWatcher(ctx context.Context, request *watcherMessage) (empty, error) {
	if err := jobs.CheckName("watcherId", request.WatcherID); err != nil {
		return empty{}, err
	}
	return empty{}, c.Unwatch(ctx, request.WatcherID)
}

type eventsResponse struct {
	Events []fileEvent `json:"events"`
}

// maxEventPages bounds one answer. What is left comes with the next.
const maxEventPages = 10

func (c call) getWatcherEvents(ctx context.Context, request *watcherMessage) (response eventsResponse, err error) {
	if err := jobs.CheckName("watcherId", request.WatcherID); err != nil {
		return response, err
	}
	for range maxEventPages {
		changes, more, err := c.Changes(ctx, request.WatcherID, false)
		if err != nil && len(response.Events) == 0 {
			return response, err
		}
		for _, change := range changes {
			response.Events = append(response.Events, eventOf(change))
		}
		if !more {
			break
		}
	}
	return response, nil
}

// watchResponse has one of its fields.
type watchResponse struct {
	Start      *empty     `json:"start,omitzero"`
	Filesystem *fileEvent `json:"filesystem,omitzero"`
	Keepalive  *empty     `json:"keepalive,omitzero"`
}

func (c call) watchDir(ctx context.Context, request *watchRequest, out stream[watchResponse]) error {
	watcher, err := c.createWatcher(ctx, request)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := protocol.CleanUpContext(ctx)
		defer cancel()
		_, _ = c.removeWatcher(ctx, &watcher) // One that is left makes way for new ones in time.
	}()
	if err := out.send(&watchResponse{Start: &empty{}}); err != nil {
		return err
	}
	next := func(ctx context.Context) ([]livecall.Change, error) {
		changes, _, err := c.Changes(ctx, watcher.WatcherID, true)
		return changes, err
	}
	return protocol.Relay(ctx, next, func(changes []livecall.Change) error {
		for _, change := range changes {
			if err := out.send(&watchResponse{Filesystem: new(eventOf(change))}); err != nil {
				return err
			}
		}
		return nil
	}, out.quiet, func() error { return out.send(&watchResponse{Keepalive: &empty{}}) })
}
