package worker

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/kiln/store/metrics"
	"example.com/kiln/worker/runner"
)

// Meter is a Runner that counts the jobs of one worker, so that an operator can tell a faulty host from a faulty fleet.
type Meter struct {
	next *runner.Runner

	mu              sync.Mutex
	counts          metrics.Counts
	running, failed int
}

// NewMeter returns a Runner that passes jobs to next.
func NewMeter(next *runner.Runner) *Meter { return &Meter{next: next, counts: metrics.Counts{}} }

// Run runs a job and counts it.
func (m *Meter) Run(ctx context.Context, task runner.Task) (runner.Run, error) {
	m.update(func() { m.running++ })
	defer m.update(func() { m.running-- })
	run, err := m.next.Run(ctx, task)
	if ctx.Err() == nil {
		m.count(run, err)
	}
	return run, err
}

// NewSession returns a session that counts as one running job until it is closed.
func (m *Meter) NewSession(task runner.Task) Session {
	m.update(func() { m.running++ })
	return &meteredSession{Session: m.next.NewSession(task), meter: m}
}

type meteredSession struct {
	*runner.Session
	meter *Meter
	// interrupted is closed when the job's context ends. An interrupted job is not counted.
	interrupted <-chan struct{}
}

func (s *meteredSession) Open(ctx context.Context) error {
	s.interrupted = ctx.Done()
	return s.Session.Open(ctx)
}

func (s *meteredSession) Close(cause error) (runner.Run, error) {
	defer s.meter.update(func() { s.meter.running-- })
	run, err := s.Session.Close(cause)
	select {
	case <-s.interrupted:
	default:
		s.meter.count(run, err)
	}
	return run, err
}

func (m *Meter) count(run runner.Run, err error) {
	switch {
	case mustWait(err), errors.Is(err, errHandedOver): // The job goes on elsewhere.
	case err != nil:
		m.update(func() { m.failed++ })
	default:
		m.update(func() {
			for key, count := range metrics.OfRun(&run.Outcome, run.Events) {
				m.counts[key] += count
			}
		})
	}
}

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
