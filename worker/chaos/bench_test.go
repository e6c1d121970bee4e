package chaos

import (
	"testing"
	"time"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

// sleeper runs until it is stopped. Its memory limit tells its sandbox from the spare ones.
var sleeper = jobs.Job{Language: "bash", Code: jobs.Text("sleep 600"), Limits: jobs.Limits{WallSeconds: 120, MemoryMB: 3000}}

// awaitCommand returns the traces of a sleeper's sandbox, once its worker has had time to start the command.
func awaitCommand(w *node) kilntest.Traces {
	w.SandboxTraces(sleeper.Limits.MemoryMB.Bytes())
	time.Sleep(time.Second)
	return w.SandboxTraces(sleeper.Limits.MemoryMB.Bytes())
}

// BenchmarkRecovery is the time from kill -9 of a worker until its job is claimed again.
// The victim is the leader, which is the slowest case.
func BenchmarkRecovery(b *testing.B) {
	c := newCluster(b)
	api, victim, successor := c.client(), c.workers[0], c.workers[1]
	successor.Stop()
	var slowest time.Duration
	for range 5 {
		id := must(api.Submit(b.Context(), sleeper)).ID
		awaitCommand(victim)
		successor.start(b)
		killed := time.Now()
		victim.Kill()
		kilntest.Eventually(b, "the job is claimed again", func() bool {
			events := must(api.Audit(b.Context(), id))
			last := events[len(events)-1]
			return last.Kind == jobs.AuditClaimed && last.Time.After(killed)
		})
		slowest = max(slowest, time.Since(killed))
		must(api.Cancel(b.Context(), id))
		must(api.Wait(b.Context(), id))
		victim, successor = successor, victim
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slowest.Seconds(), "slowest-s")
}

// BenchmarkCancel is the time from a request to cancel until the job's processes and cgroups are gone.
func BenchmarkCancel(b *testing.B) {
	c := newCluster(b)
	api, job := c.client(), sleeper
	c.workers[1].Stop()
	var slowest time.Duration
	for range 10 {
		job.Limits.Pids += 100 // A shape that is new has no spare to be mistaken for it.
		id := must(api.Submit(b.Context(), job)).ID
		traces := awaitCommand(c.workers[0])
		asked := time.Now()
		must(api.Cancel(b.Context(), id))
		kilntest.Eventually(b, "the sandbox is gone", func() bool { return len(traces.Left()) == 0 })
		slowest = max(slowest, time.Since(asked))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
}
