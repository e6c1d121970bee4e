package runner_test

import (
	"testing"

	"example.com/kiln/jobs"
)

func TestNodeSeesTheJobsLimits(t *testing.T) {
	const script = `import { availableParallelism, cpus, freemem, totalmem } from "os"; import v8 from "v8";
		console.log(totalmem() / 2 ** 20, availableParallelism(), cpus().length, freemem() < totalmem(), v8.getHeapStatistics().heap_size_limit < totalmem())`
	limits, seen := jobs.Limits{MemoryMB: 512, CPUs: 1}, want{"stdout": "512 1 1 true true\n"}
	node := []string{"node", "--input-type=module", "-e", script}
	checkAll(t, map[string]example{
		"code":    {jobs.Job{Language: "javascript", Code: jobs.Text(script), Limits: limits}, seen},
		"command": {jobs.Job{Image: "node", Command: node, Limits: limits}, seen},
		"others": {
			jobs.Job{Command: []string{"sh", "-c", "nproc; python3 -c 'import os; print(os.cpu_count())'"}, Limits: limits},
			want{"stdout": "1\n1\n"},
		},
	})
	t.Run("step", func(t *testing.T) {
		session := open(t, runnerFor("node"), heldTask(t, jobs.Job{Image: "node", Limits: limits}))
		session.checkStep(t, example{jobs.Job{Command: node}, seen})
		checkClose(t, session.Session, nil, want{})
	})
}
