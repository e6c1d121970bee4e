package api

import (
	"context"
	"net/http"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

func (s *Server) addActivityRoutes() {
	handle(s, route{
		id: "get-activity", method: http.MethodGet, path: "/v1/activity", scope: store.ScopeRead, summary: "Get the tenant's throughput and queue over time",
	}, s.getActivity)
	handle(s, route{
		id: "list-workers", method: http.MethodGet, path: "/v1/workers", scope: store.ScopeRead, summary: "List the workers",
	}, s.listWorkers)
}

// activitySteps divides every range into multiples of store.SampleInterval.
const activitySteps = 60

type activityInput struct {
	Range string `query:"range" enum:"5m,15m,1h,6h,24h" default:"15m" doc:"How far back to look."`
}

func (s *Server) getActivity(ctx context.Context, r *request, in *activityInput) (*answer[store.Activity], error) {
	span, _ := time.ParseDuration(in.Range) // It is one of the enumeration.
	activity, err := s.store.Activity(ctx, r.tenant(), span/activitySteps, activitySteps)
	if err != nil {
		return nil, err
	}
	activity.Stall, err = s.store.WhyStalled(ctx, r.caller.Tenant)
	ctx, cancel := context.WithTimeout(ctx, readinessTimeout)
	defer cancel()
	if activity.Waiting == "" && activity.Queued > 0 && s.gate.Redis.Ping(ctx) != nil {
		activity.Stall = store.Stall{Waiting: "Redis does not answer, so no job reaches a worker", AllWaiting: true}
	}
	return reply(activity, err)
}

// workerInfo is what any tenant may know of a worker. It omits the worker's images and total load, which would
// reveal other tenants' work.
type workerInfo struct {
	ID      string         `json:"id"`
	State   string         `json:"state" enum:"active,draining,lost" doc:"One that fell silent is listed as lost for a minute."`
	Backend jobs.Isolation `json:"backend"`
	Slots   int            `json:"slots"`
	store.Resources
	Running   int       `json:"running" doc:"The jobs of the key's tenant that have its slots."`
	Sandboxes int       `json:"sandboxes" doc:"The tenant's held sandboxes that are open on it."`
	StartedAt time.Time `json:"started_at"`
}

type workerList struct {
	Workers []workerInfo `json:"workers"`
}

func (s *Server) listWorkers(ctx context.Context, r *request, _ *struct{}) (*answer[workerList], error) {
	fleet, err := s.store.Workers(ctx)
	if err != nil {
		return nil, err
	}
	loads, err := s.store.LoadByWorker(ctx, r.tenant())
	var list workerList
	for _, w := range fleet {
		list.Workers = append(list.Workers, workerInfo{
			ID: w.ID, State: stateOf(w), Backend: w.Backend, Slots: w.Slots, Resources: w.Resources, StartedAt: w.StartedAt.UTC(),
			Running: min(loads[w.ID].Claimed, w.Slots), Sandboxes: loads[w.ID].Sandboxes,
		})
	}
	return reply(list, err)
}

func stateOf(worker store.Worker) string {
	switch {
	case !worker.Alive:
		return "lost"
	case worker.Draining:
		return "draining"
	}
	return "active"
}
