// Package chaos is the fault test: it runs real kiln processes and sandboxes,
// breaks them, their servers and their links, and checks that every job still gets one right result.
// Held sandboxes take steps, and are paused, resumed and forked, all the while.
package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/kiln/client"
	producer "example.com/kiln/client/redis"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/store/storetest"
)

var (
	jobCount   = flag.Int("jobs", 220, "how many jobs to run")
	faultCount = flag.Int("faults", len(faults), "how many faults to cause; each kind comes once before any comes again")
	withBucket = flag.Bool("bucket", false, "whether the fleet has a bucket")
	seed       = flag.Uint64("seed", 1, "picks the order of the faults, their victims and their lengths")
)

func TestMain(m *testing.M) { storetest.Main(m) }

// must fails the test, by a panic that shows where, if a call did.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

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
	job.Code = jobs.Text(code)
	return job, want
}

// users submit jobs and follow their results while the faults go on, as clients that retry.
type users struct {
	t     *testing.T
	api   *client.Client
	redis *producer.Producer
	busy  sync.WaitGroup

	mu   sync.Mutex
	seen map[string]int
}

// submit sends jobs from..to-1: the first alone, and the rest as a batch by HTTP or by Redis.
func (u *users) submit(ctx context.Context, from, to int, byRedis bool) {
	var batch jobs.Batch
	for n := from; n < to; n++ {
		job, _ := numbered(n)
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
	u.mu.Lock()
	defer u.mu.Unlock()
	u.seen[result.Name]++
}

func TestNoJobIsLostStuckOrCountedTwice(t *testing.T) {
	if *jobCount < 2**faultCount {
		t.Fatal("-jobs must be at least twice -faults")
	}
	c, began := newCluster(t, "--worker-memory-mb", fmt.Sprint(workerMemoryMB)), time.Now()
	redis := must(queue.Dial(c.stack.Redis.URL()))
	defer redis.Close()
	u := &users{t: t, api: c.client(), redis: producer.NewProducer(redis), seen: map[string]int{}}
	ctx, giveUp := context.WithCancel(t.Context())
	var background sync.WaitGroup
	defer func() {
		giveUp()
		background.Wait()
		u.busy.Wait()
	}()

	faultsOver := make(chan struct{})
	u.busy.Go(func() { keepAgentsWorking(ctx, t, u.api, faultsOver) })

	random, caused := rand.New(rand.NewPCG(*seed, 0)), map[string]int{}
	var order []int
	for i := range *faultCount {
		if i%len(faults) == 0 {
			order = random.Perm(len(faults))
		}
		f, own := faults[order[i%len(faults)]], rand.New(rand.NewPCG(*seed, uint64(i+1)))
		u.submit(ctx, i**jobCount / *faultCount, (i+1)**jobCount / *faultCount, i%3 == 2)
		sleepUpTo(own, time.Second)
		t.Logf("%4.0fs %s", time.Since(began).Seconds(), f.name)
		caused[f.name]++
		if f.background {
			background.Wait()
			background.Go(func() { f.inject(c, own) })
		} else {
			f.inject(c, own)
		}
	}
	background.Wait()
	close(faultsOver)
	defer time.AfterFunc(kilntest.Timeout+time.Duration(*jobCount)*200*time.Millisecond, giveUp).Stop()
	u.busy.Wait()

	for n := range *jobCount {
		if times := u.seen[fmt.Sprint(n)]; times != 1 {
			t.Errorf("the result of job %d came %d times", n, times)
		}
	}
	repeated, mostAttempts := checkRecords(t, c)
	if repeated == 0 && *faultCount >= 3*len(faults) {
		t.Error("no fault caught a job running, so recovery was not tried")
	}
	checkNothingIsLeft(t, c)
	t.Logf("seed %d: %d jobs and %d faults in %s; %d jobs were claimed again, and none took more than %d attempts; %v",
		*seed, *jobCount, *faultCount, time.Since(began).Round(time.Second), repeated, mostAttempts, caused)
}

// Each attempt is closed, and the last has the sandbox and the command that gave the result.
var wholeTrail = regexp.MustCompile(`^submitted( claimed( sandbox| command| killed)* requeued)* claimed sandbox( sandbox| command)* command finished$`)

func checkRecords(t *testing.T, c *cluster) (repeated, mostAttempts int) {
	ctx, db := t.Context(), storetest.Connect(t, c.stack.Postgres.URL())
	for what, sql := range map[string]string{
		"jobs":                    "select count(*) from jobs where kind = 'job'",
		"results":                 "select count(distinct name) from job_results where name <> ''",
		"jobs in usage":           "select sum(jobs) - (select count(*) from jobs where kind = 'sandbox') from usage",
		"jobs in batches or none": "select sum(done) + (select count(*) from jobs where batch_id is null and kind = 'job') from batches where done = total",
		"jobs not in the queue":   "select count(*) - (select count(*) from queue) - (select count(*) from steps) from jobs where kind = 'job'",
	} {
		var count int
		check(db.QueryRow(ctx, sql).Scan(&count))
		if count != *jobCount {
			t.Errorf("%d %s, want %d", count, what, *jobCount)
		}
	}
	rows := must(db.Query(ctx, `
		select job_id, attempts, count(*) filter (where detail ->> 'counted' = 'true'), string_agg(kind, ' ' order by id)
		from results left join audit using (job_id) where job_id in (select id from jobs where kind = 'job') group by job_id`))
	for rows.Next() {
		var id, trail string
		var attempts, failures int
		check(rows.Scan(&id, &attempts, &failures, &trail))
		if !wholeTrail.MatchString(trail) || attempts != failures+1 {
			t.Errorf("job %s took %d attempts, with the trail %q", id, attempts, trail)
		}
		mostAttempts = max(mostAttempts, attempts)
		if strings.Contains(trail, "requeued") {
			repeated++
		}
	}
	check(rows.Err())
	return repeated, mostAttempts
}

func checkNothingIsLeft(t *testing.T, c *cluster) {
	// A fault can lose the answer about a snapshot that was taken, so that its agent does not delete it.
	api := c.client()
	for snapshot, err := range api.Snapshots(t.Context(), "") {
		check(err)
		must(api.DeleteSnapshot(t.Context(), snapshot.ID))
	}
	kilntest.Eventually(t, "the files of all snapshots are gone", func() bool {
		return len(must(filepath.Glob(filepath.Join(c.snapshotDir, "*", "*-*")))) == 0
	})
	for _, n := range append(c.workers, c.api) {
		if n.Exited() {
			t.Errorf("kiln %s ended by itself", n.command.Args[0])
		} else if output := n.Stop(); output.Code != 0 {
			t.Errorf("kiln %s ended with %d", n.command.Args[0], output.Code)
		}
	}
	left := append(kilntest.LeftIn(t, c.sandboxDir), kilntest.LeftIn(t, c.diskDir)...)
	for _, traces := range c.traces {
		left = append(left, traces.Left()...)
	}
	if len(left) > 0 {
		t.Errorf("sandboxes left %q", left)
	}
}
