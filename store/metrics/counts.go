// Package metrics owns what kiln counts: how an outcome becomes increments, and
// how their sums become Prometheus metrics. Every label has a fixed set of values,
// and none names a tenant, a job or a host.
package metrics

import (
	"slices"
	"strconv"
	"time"

	"example.com/kiln/jobs"
)

// Counts holds increments, or their sums, by series. The keys are stored, so they never change meaning.
type Counts map[string]int64

// OfRun returns what one run of a job adds.
func OfRun(outcome *jobs.Outcome, events []jobs.AuditEvent) Counts {
	counts := OfEvents(events)
	finished.add(counts, string(outcome.Status), 1)
	if outcome.Verdict != "" {
		verdicts.add(counts, string(outcome.Verdict), 1)
	}
	// A job that never had a sandbox has no times, and zeros would pass for speed.
	if slices.ContainsFunc(events, func(event jobs.AuditEvent) bool { return event.Kind == jobs.AuditSandbox }) {
		startTime.observe(counts, outcome.Usage.StartMS)
		runTime.observe(counts, outcome.Usage.WallMS)
	}
	return counts
}

// OfEvents returns what audit events add.
func OfEvents(events []jobs.AuditEvent) Counts {
	counts := Counts{}
	for _, event := range events {
		switch event.Kind {
		case jobs.AuditSandbox:
			if pooled, _ := event.Detail["pooled"].(bool); pooled {
				sandboxes.add(counts, "hit", 1)
			} else {
				sandboxes.add(counts, "miss", 1)
			}
		case jobs.AuditKilled:
			reason, _ := event.Detail["reason"].(string)
			kills.add(counts, reason, 1)
		case jobs.AuditEgressAllowed:
			egress.add(counts, "allowed", connections(event))
		case jobs.AuditEgressDenied:
			egress.add(counts, "denied", connections(event))
		}
	}
	return counts
}

// OfJob is like OfRun, for the run that finishes a job. It adds the job's time in the queue.
func OfJob(outcome *jobs.Outcome, events []jobs.AuditEvent) Counts {
	counts := OfRun(outcome, events)
	if outcome.Backend != "" {
		queueTime.observe(counts, outcome.Usage.QueueMS)
	}
	return counts
}

// AttemptsPrefix and a number of attempts make the key that counts the jobs that took so many.
const AttemptsPrefix = attemptsName + "/"

// OfTry returns what one try of a webhook adds, by the state that it leaves.
// lag is the time since the event, or since a redelivery was asked for.
func OfTry(state jobs.DeliveryState, lag time.Duration) Counts {
	counts := Counts{}
	switch state {
	case jobs.DeliveryDelivered:
		tries.add(counts, "delivered", 1)
		webhookLag.observe(counts, lag.Milliseconds())
	case jobs.DeliveryFailed:
		tries.add(counts, "gave_up", 1)
	default:
		tries.add(counts, "will_retry", 1)
	}
	return counts
}

// OfAlert returns what raising an alert adds.
func OfAlert(cause jobs.AlertCause) Counts {
	counts := Counts{}
	alerts.add(counts, string(cause), 1)
	return counts
}

// Incidents returns what the job with these counts adds toward each alert.
func (c Counts) Incidents() map[jobs.AlertCause]int64 {
	var incidents map[jobs.AlertCause]int64
	note := func(cause jobs.AlertCause, count int64) {
		if count <= 0 {
			return
		}
		if incidents == nil {
			incidents = map[jobs.AlertCause]int64{}
		}
		incidents[cause] = count
	}
	killed := func(reasons ...string) int64 {
		if slices.ContainsFunc(reasons, func(reason string) bool { return c[kills.key(reason)] > 0 }) {
			return 1
		}
		return 0
	}
	note(jobs.CauseTimeouts, killed("wall_limit", "cpu_limit"))
	note(jobs.CauseKills, killed("memory_limit", "output_limit", "sandbox_crash"))
	note(jobs.CauseEgressDenials, c[egress.key("denied")])
	return incidents
}

// connections returns how many connections an egress event stands for.
func connections(event jobs.AuditEvent) int64 {
	if count, ok := event.Detail["count"].(int64); ok {
		return count
	}
	return 1
}

// counter is a family with one label.
type counter struct {
	name, help, label string
	values            []string
}

// other stands for a value that this version does not know.
const other = "other"

func (f counter) key(value string) string { return f.name + "/" + value }

func (f counter) add(counts Counts, value string, amount int64) {
	if !slices.Contains(f.values, value) {
		value = other
	}
	counts[f.key(value)] += amount
}

// histogram is a family of whole observations. Each is counted under the least bound that holds it.
type histogram struct {
	name, help string
	bounds     []int64
	// perUnit is how many of what is observed make one of the metric's unit.
	perUnit float64
}

func (f histogram) observe(counts Counts, value int64) {
	bucket := "inf"
	if i, _ := slices.BinarySearch(f.bounds, value); i < len(f.bounds) {
		bucket = strconv.FormatInt(f.bounds[i], 10)
	}
	counts[f.name+"/"+bucket]++
	counts[f.name+"/sum"] += max(value, 0)
}
