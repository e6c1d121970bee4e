package metrics

import (
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/kiln/jobs"
)

const attemptsName = "job_attempts"

var (
	finished = counter{"jobs_finished_total", "Jobs that ended, by how.", "status", texts(
		jobs.StatusOK, jobs.StatusRuntimeError, jobs.StatusCompileError, jobs.StatusCompileTimeout, jobs.StatusSetupError, jobs.StatusTimeout,
		jobs.StatusMemoryLimit, jobs.StatusOutputLimit, jobs.StatusSandboxCrash, jobs.StatusCheckerError, jobs.StatusCancelled, jobs.StatusInfraError)}
	verdicts  = counter{"verdicts_total", "Jobs that were judged.", "verdict", texts(jobs.VerdictPassed, jobs.VerdictFailed)}
	sandboxes = counter{"sandboxes_total", "Sandboxes that jobs used, by whether the pool had one ready.", "pool", texts("hit", "miss")}
	kills     = counter{"kills_total", "Commands that were stopped, by why.", "reason", texts(
		"wall_limit", "cpu_limit", "memory_limit", "output_limit", "sandbox_crash", "interrupted")}
	egress = counter{"egress_connections_total", "Connections that jobs asked the proxy for.", "decision", texts("allowed", "denied")}
	tries  = counter{"webhook_tries_total", "Tries of webhooks, by what came of them.", "result", texts("delivered", "will_retry", "gave_up")}
	alerts = counter{"alerts_total", "Alerts raised over a tenant's repeated incidents.", "cause", texts(jobs.AlertCauses...)}

	shortTimes = []int64{1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 300_000, 1_800_000}
	longTimes  = []int64{10, 50, 100, 250, 1000, 5000, 15_000, 60_000, 300_000, 900_000, 3_600_000, 21_600_000, 86_400_000}

	queueTime  = histogram{"job_queue_seconds", "From a job's admission until it had a slot.", longTimes, 1000}
	startTime  = histogram{"job_start_seconds", "Making a job's sandbox ready.", shortTimes, 1000}
	runTime    = histogram{"job_run_seconds", "The wall time of a job's program.", shortTimes, 1000}
	webhookLag = histogram{"webhook_lag_seconds", "From an event until its receiver took it.", longTimes, 1000}
)

func texts[T ~string](values ...T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}

// Runs returns the metrics that OfRun counts, with a prefix to their names.
func (c Counts) Runs(prefix string) []prometheus.Metric {
	return slices.Concat(
		finished.metrics(prefix, c), verdicts.metrics(prefix, c), sandboxes.metrics(prefix, c), kills.metrics(prefix, c), egress.metrics(prefix, c),
		[]prometheus.Metric{startTime.metric(prefix, c), runTime.metric(prefix, c)})
}

// Fleet returns every metric of the whole fleet's counts.
func (c Counts) Fleet() []prometheus.Metric {
	const prefix = "kiln_"
	return slices.Concat(c.Runs(prefix), tries.metrics(prefix, c), alerts.metrics(prefix, c),
		[]prometheus.Metric{queueTime.metric(prefix, c), webhookLag.metric(prefix, c), c.attempts(prefix)})
}

// metrics includes the zeros, since Prometheus cannot see the rise of a series that has just appeared.
func (f counter) metrics(prefix string, counts Counts) []prometheus.Metric {
	description := prometheus.NewDesc(prefix+f.name, f.help, []string{f.label}, nil)
	var all []prometheus.Metric
	for _, value := range append(slices.Clip(f.values), other) {
		if count := counts[f.key(value)]; count > 0 || value != other {
			all = append(all, prometheus.MustNewConstMetric(description, prometheus.CounterValue, float64(count), value))
		}
	}
	return all
}

// metric also takes counts that were stored under other bounds than today's.
func (f histogram) metric(prefix string, counts Counts) prometheus.Metric {
	var total uint64
	buckets := map[float64]uint64{}
	for _, bound := range f.bounds {
		buckets[float64(bound)/f.perUnit] = 0
	}
	for key, count := range counts {
		bucket, ours := strings.CutPrefix(key, f.name+"/")
		if !ours || bucket == "sum" {
			continue
		}
		total += uint64(count)
		stored, err := strconv.ParseInt(bucket, 10, 64)
		for _, bound := range f.bounds {
			if err == nil && stored <= bound {
				buckets[float64(bound)/f.perUnit] += uint64(count)
			}
		}
	}
	return prometheus.MustNewConstHistogram(prometheus.NewDesc(prefix+f.name, f.help, nil, nil), total, float64(counts[f.name+"/sum"])/f.perUnit, buckets)
}

// attempts has exact values for its buckets, so their sum is not stored.
func (c Counts) attempts(prefix string) prometheus.Metric {
	counts := Counts{}
	for key, count := range c {
		if text, ours := strings.CutPrefix(key, AttemptsPrefix); ours {
			value, _ := strconv.ParseInt(text, 10, 64)
			counts[key] = count
			counts[AttemptsPrefix+"sum"] += value * count
		}
	}
	return histogram{attemptsName, "The attempts that each job took. More than one means that kiln failed at it.", []int64{0, 1, 2, 3, 4}, 1}.metric(prefix, counts)
}

// Gauge returns one gauge. labels are pairs of name and value.
func Gauge(name, help string, value float64, labels ...string) prometheus.Metric {
	constant := prometheus.Labels{}
	for pair := range slices.Chunk(labels, 2) {
		constant[pair[0]] = pair[1]
	}
	return prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, constant), prometheus.GaugeValue, value)
}
