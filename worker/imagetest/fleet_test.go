package imagetest

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	lt "example.com/kiln/sandbox/image/layer/layertest"
	"example.com/kiln/store/bucket/buckettest"
	"example.com/kiln/store/storetest"
)

var (
	imageCount = flag.Int("images", 12, "how many images share the base")
	baseMB     = flag.Int("base-mb", 8, "the size of that base")
	ownMB      = flag.Int("own-mb", 2, "the size of each image's own layer")
)

// pushFamily pushes images that share a base, each in a repository of its own, and returns two jobs for each.
// Every job reads a blob from the bucket, and leaves a large artifact.
func (r *rig) pushFamily() (base v1.Layer, all []jobs.Job) {
	var files []lt.Entry
	for i := range *baseMB {
		files = append(files, lt.File(fmt.Sprint("base/", i), noise(1<<20)))
	}
	base = r.layer(files...)
	for i := range *imageCount {
		own := noise(*ownMB << 20)
		ref, _ := r.push(fmt.Sprintf("family/%d:1", i), v1.Config{}, base, r.layer(lt.File("own", own)))
		input := noise(300 << 10)
		job := shell(ref, "cat /own /base/0 input | sha256sum; cp /own artifact")
		job.Files, job.Collect = map[string]jobs.Content{"input": {Data: []byte(input)}}, []string{"artifact"}
		job.ExpectedStdout = jobs.Text(strings.TrimPrefix(jobs.Digest([]byte(own+files[0].Text+input)), "sha256:") + "  -\n")
		job.Name = jobs.Digest([]byte(own))
		all = append(all, job, job)
	}
	return base, all
}

func (r *rig) checkFamily(batch string) (byWorker map[string]int) {
	r.t.Helper()
	byWorker = map[string]int{}
	for line, err := range r.Client.Results(r.ctx, batch) {
		r.must(err)
		result := line.Result
		if result.Verdict != jobs.VerdictPassed {
			r.t.Fatalf("a job on %s came to %s: %s %s", result.Image, result.Status, result.Message, result.Stderr)
		}
		byWorker[result.Worker]++
		artifact, err := r.Client.Artifact(r.ctx, result.ID, "artifact")
		r.must(err)
		if jobs.Digest(artifact) != result.Name {
			r.t.Errorf("the artifact of a job on %s came back changed", result.Image)
		}
	}
	return byWorker
}

func (r *rig) awaitDone(batch string, count int) {
	r.t.Helper()
	kilntest.Eventually(r.t, fmt.Sprint(count, " jobs are done"), func() bool {
		status, err := r.Client.Batch(r.ctx, batch)
		return err == nil && status.Done >= count
	})
}

func TestASharedBaseIsFetchedAndKeptOnce(t *testing.T) {
	r := newRig(t, nil, "--slots", "2", "--bucket", "none")
	base, all := r.pushFamily()
	batch, err := r.Client.SubmitBatch(r.ctx, jobs.Batch{Jobs: all})
	r.must(err)
	r.checkFamily(batch.ID)
	kept, distinct := sizeOf(r.imageDir+"/layers")>>20, int64(*baseMB+*imageCount**ownMB)
	t.Logf("%d images: the base of %d MB was fetched %d times, and %d MB are kept of %d distinct", *imageCount, *baseMB, r.registry.Downloads(base), kept, distinct)
	if r.registry.Downloads(base) != 1 || kept > distinct+distinct/20+4 {
		t.Error("the base was not fetched and kept once")
	}
}

func TestABatchSurvivesALostWorkerAndOutagesOfTheRegistryAndTheBucket(t *testing.T) {
	t.Parallel()
	s3 := buckettest.Start(t)
	r := newRig(t, s3.Env, "--slots", "0", "--bucket", s3.URL)
	base, all := r.pushFamily()
	cacheMB := int64(*baseMB + 2 + *imageCount**ownMB/4)
	small := []string{"--layer-cache-mb", fmt.Sprint(cacheMB)}
	doomed := r.startWorker(small...)

	reached, release := r.holdLayer(base)
	batch, err := r.Client.SubmitBatch(r.ctx, jobs.Batch{Jobs: all})
	r.must(err)
	<-reached
	survivor := r.startWorker(small...)
	doomed.Kill()
	if left := sizeOf(doomed.imageDir+"/layers") >> 20; left >= int64(*baseMB/2+2+3**ownMB) {
		t.Errorf("the killed worker left %d MB", left)
	}
	release()
	workers := []worker{survivor, r.startWorkerIn(doomed.imageDir, small...)}

	r.awaitDone(batch.ID, len(all)/8)
	restoreRegistry := r.registry.Fail()
	kilntest.Eventually(t, "the batch says that its pulls fail", func() bool {
		status, err := r.Client.Batch(r.ctx, batch.ID)
		return err == nil && strings.Contains(status.Waiting, "will be tried again")
	})
	s3.Kill()
	restoreRegistry()
	kilntest.Eventually(t, "a worker finds the bucket gone", func() bool {
		return strings.Contains(workers[0].Stderr()+workers[1].Stderr(), "the bucket is unavailable")
	})
	time.Sleep(time.Duration(*imageCount) * time.Second / 4)
	s3.Restart()

	t.Logf("%d jobs by worker: %v; the base was fetched %d times", len(all), r.checkFamily(batch.ID), r.registry.Downloads(base))
	for _, w := range workers {
		kilntest.Eventually(t, "each cache is within its size", func() bool { return sizeOf(w.imageDir+"/layers") <= cacheMB<<20 })
	}

	// What one worker has pulled, a new one takes from the bucket.
	r.push("late:1", v1.Config{}, r.layer(lt.File("late", "late")))
	late := r.expect(shell(r.registry.Host+"/late:1", "cat /late"), "late")
	db := storetest.Connect(t, r.Vars["KILN_DATABASE_URL"])
	kilntest.Eventually(t, "its layers are in the bucket", func() bool {
		var shared int
		return db.QueryRow(r.ctx, "select count(*) from shared_files where used_at > $1", late.CreatedAt).Scan(&shared) == nil && shared >= 4
	})
	for _, w := range workers {
		w.Stop()
	}
	r.registry.Fail()
	r.startWorker()
	r.expect(shell(late.Image, "cat /late"), "late")
}

func TestWorkersShareSetUpsSnapshotsAndHeldSandboxes(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, "--slots", "0")
	first := r.startWorker()
	ref, _ := r.push("app:1", v1.Config{}, r.layer(lt.File("from-image", "image\n")))

	// What the set-up wrote is larger than the later jobs' memory and disk.
	setup := &jobs.Setup{Commands: [][]string{{"sh", "-c", "head -c 48000000 /dev/zero >deps; cat /proc/sys/kernel/random/uuid >ran"}}, Inputs: []string{"lock"}}
	job := shell(ref, "cat ran")
	job.Setup = setup
	ran := strings.TrimSpace(r.run(job).Stdout)
	job.Command, job.Limits = []string{"sh", "-c", "cat ran; wc -c <deps"}, jobs.Limits{MemoryMB: 32, DiskMB: 8}
	r.expect(job, ran+"\n48000000")

	const server = `mkfifo ask answer; (n=0; while read line; do n=$((n+1)); echo $n >answer; done) <>ask >/dev/null 2>&1 &`
	const ask = "echo >ask; cat answer notes"
	var sandboxes, snapshots []string
	for _, spec := range []jobs.Job{{Image: ref, Setup: setup}, {Image: ref, User: jobs.UserRoot, Writable: []string{"/"}}, {}} {
		spec.Files, spec.Secrets = map[string]jobs.Content{"notes": {Data: []byte("opened\n")}}, map[string]string{"KEY": "hunter2"}
		opened, err := r.Client.OpenSandbox(r.ctx, spec)
		r.must(err)
		r.exec(opened.ID, "echo $KEY >notes;"+server+ask, "1\n***")
		snapshot, err := r.Client.TakeSnapshot(r.ctx, opened.ID, jobs.SnapshotRequest{})
		r.must(err)
		r.exec(opened.ID, "echo later >notes;"+ask, "2\nlater")
		sandboxes, snapshots = append(sandboxes, opened.ID), append(snapshots, snapshot.ID)
	}

	// The second worker has another build of the base image, as on another host.
	r.registry.Fail()
	first.Stop()
	waiting, err := r.Client.StartStep(r.ctx, sandboxes[0], jobs.Job{Command: []string{"sh", "-c", "cat ran /from-image"}})
	r.must(err)
	r.startWorkerIn(kilntest.OtherImageDir(t))
	waiting, err = r.Client.Wait(r.ctx, waiting.ID)
	r.must(err)
	r.check(waiting, ran+"\nimage")
	for i, sandbox := range sandboxes {
		r.exec(sandbox, ask+"; echo $KEY", "3\nlater\n***")
		if !r.audited(sandbox, jobs.AuditHandedOver) {
			t.Error("the audit log lacks the handover")
		}
		r.expect(jobs.Job{Snapshot: snapshots[i], Command: []string{"sh", "-c", ask}}, "2\n***")
	}
	job.Image = waiting.Image
	if !r.audited(r.expect(job, ran+"\n48000000").ID, jobs.AuditSetupCached) {
		t.Error("the second worker ran the set-up again")
	}
	var listed int
	for _, err := range r.Client.Snapshots(r.ctx, "") {
		r.must(err)
		listed++
	}
	if listed != len(snapshots) {
		t.Errorf("the tenant sees %d snapshots", listed)
	}
}

func (r *rig) exec(sandbox, script, want string) {
	r.t.Helper()
	result, err := r.Client.Exec(r.ctx, sandbox, jobs.Job{Command: []string{"sh", "-c", script}})
	r.must(err)
	r.check(result, want)
}
