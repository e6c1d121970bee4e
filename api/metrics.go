package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/metrics"
)

func (s *Server) addMetricsRoute() {
	handler := metrics.Handler((&fleetReader{server: s}).metrics)
	handle(s, route{
		id: "get-metrics", method: http.MethodGet, path: "/metrics", scope: noKey, summary: "Get the whole fleet's metrics, for Prometheus",
		gives: &media{"text/plain", func(huma.Registry) *huma.Schema { return &huma.Schema{Type: huma.TypeString} }},
	}, func(context.Context, *request, *struct{}) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(stream huma.Context) {
			r, w := humago.Unwrap(stream)
			handler.ServeHTTP(w, r)
		}}, nil
	})
}

// fleetReader reads the fleet's metrics from Postgres, so that every API node gives the same.
type fleetReader struct {
	server *Server

	mu         sync.Mutex
	last       []prometheus.Metric
	freshUntil time.Time
}

const (
	statsTimeout = 5 * time.Second
	maxStaleness = 5 * time.Second
)

// metrics caches each reading for nine times as long as it took. The route needs no key, so this bounds the load
// that anyone can put on Postgres.
func (f *fleetReader) metrics() []prometheus.Metric {
	f.mu.Lock()
	defer f.mu.Unlock()
	if began := time.Now(); began.After(f.freshUntil) {
		f.last = f.read()
		f.freshUntil = time.Now().Add(min(9*time.Since(began), maxStaleness))
	}
	return f.last
}

func (f *fleetReader) read() []prometheus.Metric {
	ctx, cancel := context.WithTimeout(context.Background(), statsTimeout)
	defer cancel()
	redis := make(chan error)
	go func() { redis <- f.server.gate.Redis.Ping(ctx) }()
	stats, err := f.server.store.Stats(ctx)
	all := []prometheus.Metric{dependencyUp("postgres", err), dependencyUp("redis", <-redis)}
	if err != nil {
		// The other metrics are left out, since zeros would be false.
		f.server.log.Warn("cannot read the fleet's metrics", "error", err)
		return all
	}
	all = append(all,
		metrics.Gauge("kiln_jobs_queued", "Jobs that wait for a worker.", float64(stats.Queued)),
		metrics.Gauge("kiln_jobs_running", "Jobs that workers hold.", float64(stats.Running)),
		metrics.Gauge("kiln_slots_wanted", "The slots that would run at once all jobs that may run. Scale workers on this.", stats.SlotsWanted),
		metrics.Gauge("kiln_queue_oldest_age_seconds", "How long the oldest waiting job has waited.", stats.OldestQueued.Seconds()),
		metrics.Gauge("kiln_webhooks_pending", "Events that their receivers have not yet taken.", float64(stats.WebhooksPending)),
		metrics.Gauge("kiln_webhook_overdue_seconds", "The longest that an event has been due with no try under way.", stats.WebhookOverdue.Seconds()))
	return append(append(all, workerMetrics(stats.Fleet)...), stats.Counts.Fleet()...)
}

func dependencyUp(name string, err error) prometheus.Metric {
	up := 1.0
	if err != nil {
		up = 0
	}
	return metrics.Gauge("kiln_dependency_up", "Whether this node reaches it.", up, "dependency", name)
}

func workerMetrics(fleet store.Fleet) (all []prometheus.Metric) {
	for _, backend := range jobs.Isolations {
		states, slots := map[string]float64{"active": 0, "draining": 0, "lost": 0}, 0
		for _, worker := range fleet {
			if worker.Backend != backend {
				continue
			}
			state := stateOf(worker)
			states[state]++
			if state == "active" {
				slots += worker.Slots
			}
		}
		for state, count := range states {
			all = append(all, metrics.Gauge("kiln_workers", "Workers. One that fell silent counts as lost for a minute.", count, "backend", string(backend), "state", state))
		}
		all = append(all, metrics.Gauge("kiln_slots", "The slots of the active workers.", float64(slots), "backend", string(backend)))
	}
	return all
}
