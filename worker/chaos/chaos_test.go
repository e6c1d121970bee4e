// Package chaos is the fault test: it runs real kiln processes and sandboxes,
// breaks them, their servers and their links, and checks that every job still gets one right result.
// Held sandboxes take steps and are forked all the while, and on gVisor they are paused and resumed.
package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	producer "example.com/kiln/client/redis"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/sandbox/container"
	lt "example.com/kiln/sandbox/image/layer/layertest"
	"example.com/kiln/sandbox/image/registry/registrytest"
	"example.com/kiln/store/storetest"
)

var (
	jobCount   = flag.Int("jobs", 220, "how many jobs to run")
	faultCount = flag.Int("faults", len(commonFaults), "how many faults to cause; each kind comes once before any comes again")
	withBucket = flag.Bool("bucket", false, "whether the fleet has a bucket")
	backend    = flag.String("backend", "gvisor", "the workers' backend: gvisor or container")
	slots      = flag.Int("slots", 2, "the slots of each worker")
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

func TestNoJobIsLostStuckOrCountedTwice(t *testing.T) {
	if *jobCount < 2**faultCount {
		t.Fatal("-jobs must be at least twice -faults")
	}
	c, began := newCluster(t, "--worker-memory-mb", fmt.Sprint(workerMemoryMB())), time.Now()
	redis := must(queue.Dial(c.stack.Redis.URL()))
	defer redis.Close()
	u := &users{t: t, api: c.client(), redis: producer.NewProducer(redis), registry: c.registry, seen: map[string]int{}}
	u.busybox = registrytest.Layer(t, lt.Tar(t, lt.Busybox(t)...))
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
	kinds := faults()
	var order []int
	for i := range *faultCount {
		if i%len(kinds) == 0 {
			order = random.Perm(len(kinds))
		}
		f, own := kinds[order[i%len(kinds)]], rand.New(rand.NewPCG(*seed, uint64(i+1)))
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
	dropped, unavailable := c.registry.Dropped(), 0
	for _, n := range c.nodes() {
		unavailable += strings.Count(n.earlierLogs+n.Stderr(), "the bucket is unavailable")
	}
	t.Logf("the registry dropped %d requests, and the nodes found the bucket gone %d times", dropped, unavailable)
	if *faultCount >= 3*len(kinds) && (repeated == 0 || dropped == 0 || *withBucket && unavailable == 0) {
		t.Errorf("recovery was not tried: no job was caught running (%d were), or an outage went unnoticed", repeated)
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
	if *backend == "container" {
		left = append(left, slices.DeleteFunc(kilntest.LeftIn(t, container.DefaultStateDir), func(trace string) bool { return slices.Contains(c.othersState, trace) })...)
	}
	for _, traces := range c.traces {
		left = append(left, traces.Left()...)
	}
	if len(left) > 0 {
		t.Errorf("sandboxes left %q", left)
	}
}
