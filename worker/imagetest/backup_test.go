package imagetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/sandboxtest"
	"example.com/kiln/store/bucket/buckettest"
	"example.com/kiln/store/local"
)

// This follows docs/operations.md. The old fleet's bucket, database and worker are all lost.
func TestABackupRestoresImagesSnapshotsBlobsAndArtifacts(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("rclone"); err != nil {
		sandboxtest.Missing(t, "rclone is not installed: run `deploy/setup test`")
	}
	oldBucket, dir := buckettest.Start(t), kilntest.TempDir(t)
	r := newRig(t, oldBucket.Env, "--slots", "0", "--bucket", oldBucket.URL)
	bin, err := local.FindPostgres()
	r.must(err)
	run := func(program string, args ...string) {
		t.Helper()
		command := exec.CommandContext(r.ctx, program, args...)
		command.Env = append([]string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}, oldBucket.Env...)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, output)
		}
	}
	remote := func(s *buckettest.Server) string {
		return fmt.Sprintf(":s3,provider=Other,env_auth,endpoint='%s':kiln", s.Endpoint)
	}
	dump, objects := filepath.Join(dir, "kiln.dump"), filepath.Join(dir, "objects")

	worker := r.startWorker()
	r.base, _ = r.push("busybox:1", v1.Config{})
	r.mustBuild(jobs.Build{Name: "built", Dockerfile: "RUN echo built >/built"})
	held, err := r.Client.OpenSandbox(r.ctx, jobs.Job{Image: "built"})
	r.must(err)
	r.exec(held.ID, "echo saved >notes", "")
	snapshot, err := r.Client.TakeSnapshot(r.ctx, held.ID, jobs.SnapshotRequest{})
	r.must(err)

	// The fleet goes on working between the steps of the backup.
	run("rclone", "copy", remote(oldBucket), objects)
	input := noise(1 << 20)
	job := shell("built", "cp input output; cat /built")
	job.Files, job.Collect = map[string]jobs.Content{"input": {Data: []byte(input)}}, []string{"output"}
	finished := r.expect(job, "built")
	owner := strings.Replace(r.Vars["KILN_DATABASE_URL"], local.Role+"@", local.OwnerRole+"@", 1)
	run(filepath.Join(bin, "pg_dump"), "--format=custom", "--file", dump, owner)
	run("rclone", "copy", remote(oldBucket), objects)
	worker.Kill()
	r.Stop()
	oldBucket.Kill()

	newBucket := buckettest.Start(t)
	fresh, err := local.Start(r.ctx, dir)
	r.must(err)
	t.Cleanup(func() { _ = fresh.Close() })
	run(filepath.Join(bin, "pg_restore"), "--single-transaction", "--dbname", fresh.Postgres.OwnerURL(), dump)
	r.Vars["KILN_DATABASE_URL"], r.Vars["KILN_REDIS_URL"] = fresh.Postgres.URL(), fresh.Redis.URL()
	serve := r.Command("serve", "--listen", strings.TrimPrefix(r.Vars["KILN_URL"], "http://"), "--bucket", newBucket.URL)
	if early := serve.Run(t); early.Code == 0 || !strings.Contains(early.Stderr, "copy them first") {
		t.Errorf("with an empty bucket, the API gave %+v", early)
	}
	run("rclone", "copy", objects, remote(newBucket))
	serve.Start(t).AwaitLog("ready")
	r.startWorker()

	if artifact, err := r.Client.Artifact(r.ctx, finished.ID, "output"); err != nil || string(artifact) != input {
		t.Errorf("the artifact has %d bytes: %v", len(artifact), err)
	}
	job.Command, job.Files = []string{"sh", "-c", "cat /built; cp input output; wc -c <input"}, map[string]jobs.Content{"input": {Blob: jobs.Digest([]byte(input))}}
	r.expect(job, "built\n1048576")
	r.expect(jobs.Job{Snapshot: snapshot.ID, Command: []string{"cat", "notes", "/built"}}, "saved\nbuilt")
}
