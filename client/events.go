package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

// Events yields a job's events as they happen: its states, its output from the start, and finally its result. If
// the connection breaks, it resumes where it was. The sequence ends after an error.
func (c *Client) Events(ctx context.Context, id string) iter.Seq2[jobs.Event, error] {
	return c.events(ctx, id, true)
}

// EventsSoFar is like Events, but does not wait for more events. It ends with a result only if the job is done.
func (c *Client) EventsSoFar(ctx context.Context, id string) iter.Seq2[jobs.Event, error] {
	return c.events(ctx, id, false)
}

var errEventsEnded = errors.New("the stream of events ended before the job did")

func (c *Client) events(ctx context.Context, id string, follow bool) iter.Seq2[jobs.Event, error] {
	return func(yield func(jobs.Event, error) bool) {
		query := url.Values{"follow": {strconv.FormatBool(follow)}}
		var earlyEnd error
		if follow {
			earlyEnd = errEventsEnded
		}
		if err := c.stream(ctx, get(jobPath(id)+"/events", query), earlyEnd, func(line []byte) bool {
			// An event's data line repeats its id and type, so the other lines can be skipped.
			data, ok := bytes.CutPrefix(line, []byte("data:"))
			if !ok {
				return true
			}
			event, err := parseEvent(data)
			query.Set("cursor", event.Cursor)
			more := yield(event, err)
			return more && err == nil && event.Type != jobs.EventDone
		}); err != nil {
			yield(jobs.Event{}, err)
		}
	}
}

func parseEvent(data []byte) (event jobs.Event, err error) {
	if err := json.Unmarshal(data, &event); err != nil {
		return jobs.Event{}, fmt.Errorf("reading an event: %w", err)
	}
	return event, nil
}
