package live

import (
	"context"

	"example.com/kiln/jobs/queue/livecall"
	"example.com/kiln/sandbox/wire"
)

func (c call) watch(ctx context.Context) (answer livecall.Answer, err error) {
	t, err := c.target(ctx)
	if err != nil {
		return answer, err
	}
	answer.Watcher, err = t.files.Watch(ctx, t.path, wire.Watch(c.Watch))
	return answer, err
}

// changes takes a page of a watcher's changes. With Follow it waits for one.
func (c call) changes(ctx context.Context) (answer livecall.Answer, err error) {
	changes, more, err := c.box.Live.Changes(ctx, c.Watcher, c.Follow)
	for _, change := range changes {
		described := livecall.Change{Kind: boundedText([]byte(change.Kind), maxNameBytes), Name: boundedText(change.Name, maxTextBytes)}
		if change.File != nil {
			described.File = new(c.describeFile(*change.File))
		}
		answer.Changes = append(answer.Changes, described)
	}
	answer.More = more
	return answer, err
}
