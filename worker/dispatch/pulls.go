package dispatch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
)

// overdueTicks is how long jobs wait for the busy workers that have their image, before an idle one pulls it too.
const overdueTicks = 2

// pullRequests is what the dispatcher remembers of the pulls that it has asked for.
type pullRequests struct {
	layers imageLayers
	// sent has the time at which each request last went out.
	sent map[pullRequest]time.Time
	// since has the time from which each thing has been in demand.
	since map[store.PullID]time.Time
}

type pullRequest struct {
	worker string
	id     store.PullID
}

func newPullRequests(db *store.Store) pullRequests {
	return pullRequests{layers: newImageLayers(db), sent: map[pullRequest]time.Time{}}
}

// inDemand says whether jobs wait for something to be pulled, or did when last seen.
func (r *pullRequests) inDemand(backlog store.Backlog) bool {
	return len(r.since) > 0 || slices.ContainsFunc(backlog.Lanes, func(lane store.Lane) bool { return lane.Need.Pull() != "" })
}

// requestPulls tells workers what to pull and to keep. It repeats each request once in a tick, for as long as it holds.
func (d *dispatcher) requestPulls(ctx context.Context) error {
	r := &d.pulls
	window, _, err := d.Store.Window(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	demands, since := pullDemands(d.backlog, window), map[store.PullID]time.Time{}
	for i, demand := range demands {
		since[demand.id] = cmp.Or(r.since[demand.id], now)
		demands[i].overdue = now.Sub(since[demand.id]) >= overdueTicks*d.Tick
	}
	r.since = since
	maps.DeleteFunc(r.sent, func(_ pullRequest, at time.Time) bool { return now.Sub(at) >= d.Tick/2 })

	sharedBytes := func(w store.Worker, id store.PullID) int64 {
		bytes, failure := r.layers.sharedBytes(ctx, w, id)
		err = cmp.Or(err, failure)
		return bytes
	}
	var names []string
	for _, target := range planPulls(demands, r.withSent(d.fleet), newWindow(d.fleet, window).routes, sharedBytes) {
		for id := range target.wanted {
			if request := (pullRequest{target.ID, id}); r.sent[request].IsZero() {
				r.sent[request], names = now, append(names, target.ID+"="+string(id))
			}
		}
	}
	if len(names) > 0 {
		d.Bus.Publish(notify.Pulls, names...)
	}
	return err
}

// withSent returns the fleet as it will be once its workers have heard the latest requests.
func (r *pullRequests) withSent(fleet store.Fleet) store.Fleet {
	fleet = slices.Clone(fleet)
	places := map[string]int{}
	for i, w := range fleet {
		places[w.ID], fleet[i].Pulling = i, map[store.PullID]store.PullProgress{}
		maps.Copy(fleet[i].Pulling, w.Pulling)
	}
	for request := range r.sent {
		if i, listed := places[request.worker]; listed && !fleet[i].HasPulled(request.id) {
			progress := fleet[i].Pulling[request.id] // It is zero for a pull that has not begun.
			fleet[i].Pulling[request.id] = progress
		}
	}
	return fleet
}
