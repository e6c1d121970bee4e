package chaos

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"example.com/kiln/client"
	producer "example.com/kiln/client/redis"
	"example.com/kiln/jobs"
	lt "example.com/kiln/sandbox/image/layer/layertest"
	"example.com/kiln/sandbox/image/registry/registrytest"
)

// Of every jobCycle jobs, one runs on an image that no worker has yet. Another has an input and an artifact that are large enough for the bucket.
const (
	jobCycle      = 50
	imageJob      = 5
	largeFilesJob = 6
)

func largeFile(n int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%9d\n", n), 30_000) }

// numbered returns job n and the result that it must have. No two jobs print the same.
func numbered(n int) (jobs.Job, jobs.Execution) {
	code, want := fmt.Sprintf("print(%d * 7)", n), jobs.Execution{Status: jobs.StatusOK, Verdict: jobs.VerdictPassed, Stdout: fmt.Sprintln(n * 7)}
	job := jobs.Job{Name: fmt.Sprint(n), Language: "python", ExpectedStdout: jobs.Text(want.Stdout), Limits: jobs.Limits{WallSeconds: 120, MemoryMB: jobMemoryMB / 2}}
	switch n % 10 {
	case 0, 1:
		// Slow jobs are the ones that faults catch running.
		code = "import time; time.sleep(0.5); " + code
	case 2:
		job.ExpectedStdout, want.Verdict = jobs.Text("something else"), jobs.VerdictFailed
	case 3:
		code, want.Status, want.Verdict = code+"; exit(3)", jobs.StatusRuntimeError, jobs.VerdictFailed
	case 4:
		job.Stdin, code = jobs.Text(strings.Repeat("x", 50_000)), "assert len(input()) == 50_000; "+code
	}
	if n%jobCycle == largeFilesJob {
		job.Files, job.Collect = map[string]jobs.Content{"input": {Data: largeFile(n)}}, []string{"artifact"}
		code = "open('artifact', 'w').write(open('input').read() + 'end'); " + code
	}
	job.Code = jobs.Text(code)
	return job, want
}

// users submit jobs and follow their results while the faults go on, as clients that retry.
type users struct {
	t        *testing.T
	api      *client.Client
	redis    *producer.Producer
	registry *registrytest.Registry
	// busybox is the first layer of every image that they push.
	busybox v1.Layer
	busy    sync.WaitGroup

	mu   sync.Mutex
	seen map[string]int
}

// submit sends jobs from..to-1: the first alone, and the rest as a batch by HTTP or by Redis.
func (u *users) submit(ctx context.Context, from, to int, byRedis bool) {
	var batch jobs.Batch
	for n := from; n < to; n++ {
		job, _ := numbered(n)
		if n%jobCycle == imageJob {
			job.Image, job.Command = u.pushImage(n), []string{"cat", "/answer"}
			job.Language, job.Code = "", nil
		}
		batch.Jobs = append(batch.Jobs, job)
	}
	single := batch.Jobs[0]
	batch.Jobs = batch.Jobs[1:]
	u.busy.Go(func() { u.note(u.api.Run(ctx, single)) })
	u.busy.Go(func() {
		var status jobs.BatchStatus
		var err error
		if byRedis {
			status, err = u.submitByRedis(ctx, batch)
		} else {
			status, err = u.api.SubmitBatch(ctx, batch)
		}
		if err != nil {
			u.t.Errorf("submit: %v", err)
			return
		}
		for finished, err := range u.api.ResultsAsFinished(ctx, status.ID, "") {
			u.note(finished.Result, err)
		}
	})
}

func (u *users) pushImage(n int) string {
	_, want := numbered(n)
	own := registrytest.Layer(u.t, lt.Tar(u.t, lt.File("answer", want.Stdout)))
	return u.registry.Push(fmt.Sprint("jobs:", n), registrytest.Image(u.t, v1.Config{}, u.busybox, own))
}

func (u *users) submitByRedis(ctx context.Context, batch jobs.Batch) (jobs.BatchStatus, error) {
	for {
		try, cancel := context.WithTimeout(ctx, pastLease)
		status, err := u.redis.Submit(try, producer.Submission{Batch: batch, IdempotencyKey: batch.Jobs[0].Name})
		cancel()
		if err == nil || ctx.Err() != nil {
			return status, err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (u *users) note(result jobs.Result, err error) {
	var n int
	if err == nil {
		_, err = fmt.Sscan(result.Name, &n)
	}
	if _, want := numbered(n); err != nil || result.Status != want.Status || result.Verdict != want.Verdict || result.Stdout != want.Stdout {
		u.t.Errorf("got %+v, %v; want %+v", result, err, want)
	}
	if n%jobCycle == largeFilesJob {
		if artifact, err := u.api.Artifact(u.t.Context(), result.ID, "artifact"); err != nil || string(artifact) != string(largeFile(n))+"end" {
			u.t.Errorf("the artifact of job %d has %d bytes, and not those that it wrote: %v", n, len(artifact), err)
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.seen[result.Name]++
}
