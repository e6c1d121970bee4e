package worker

import (
	"context"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/kiln/store/metrics"
	"example.com/kiln/worker/runner"
)

// Meter counts what one worker's runner does, to tell a sick host from a sick fleet.
type Meter struct {
	*runner.Runner

	mu              sync.Mutex
	counts          metrics.Counts
	running, failed int
}

// Run runs a job and counts it.
func (m *Meter) Run(ctx context.Context, task runner.Task) (run runner.Run, err error) {
	m.update(func() { m.running++ })
	defer m.update(func() { m.running-- })
	run, err = m.Runner.Run(ctx, task)
	if ctx.Err() != nil || awaitedSetup(err) != "" {
		return run, err
	}
	m.update(func() {
		if err != nil {
			m.failed++
			return
		}
		for key, count := range metrics.OfRun(&run.Outcome, run.Events) {
			m.counts[key] += count
		}
	})
	return run, err
}

// NewMeter returns a Runner that passes jobs to next.
func NewMeter(next *runner.Runner) *Meter { return &Meter{Runner: next, counts: metrics.Counts{}} }

func (m *Meter) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// Handler serves the counts to Prometheus.
func (m *Meter) Handler() http.Handler {
	failed := prometheus.NewDesc("kiln_worker_failed_attempts_total", "Attempts that failed on this worker through no fault of the job.", nil, nil)
	return metrics.Handler(func() []prometheus.Metric {
		m.mu.Lock()
		defer m.mu.Unlock()
		return append(m.counts.Runs("kiln_worker_"),
			metrics.Gauge("kiln_worker_jobs_running", "Jobs that run on this worker.", float64(m.running)),
			prometheus.MustNewConstMetric(failed, prometheus.CounterValue, float64(m.failed)))
	})
}
