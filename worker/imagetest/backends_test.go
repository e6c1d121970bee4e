package imagetest

import (
	"os/exec"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/docker/dockertest"
	"example.com/kiln/sandbox/sandboxtest"
)

func TestOnDocker(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, "--slots", "1", "--backend", "docker", "--docker-host", dockertest.StartFor(t).Host)
	r.base = r.pushDeep()
	r.expect(shell(r.base, inspectDeep), deepForJobs)
	r.mustBuild(jobs.Build{Name: "copied", Dockerfile: "COPY <<END /last\ncopied\nEND"})
	r.expect(shell("copied", "cat /last"), "copied")
}

func TestOnFirecracker(t *testing.T) {
	if _, err := exec.LookPath("firecracker"); err != nil {
		t.Skip("firecracker is not in PATH; `make test-vm` runs this")
	}
	r := newRig(t, nil, "--slots", "1", "--backend", "firecracker", "--firecracker-start-timeout", sandboxtest.Scaled(30*time.Second).String())
	r.layers()
	r.base, _ = r.push("busybox:1", v1.Config{})
	r.mustBuild(jobs.Build{Name: "built", Dockerfile: "RUN rm /bin/vi && echo built >/built && chown 7:8 /built && chmod 4711 /built"})
	r.expect(asRoot(shell("built", "cat /built; stat -c '%a %u:%g' /built; test ! -e /bin/vi")), "built\n4711 7:8")
	job := shell("built", "cat deps")
	job.Setup = &jobs.Setup{Commands: [][]string{{"sh", "-c", "cat /built >deps"}}, Inputs: []string{"lock"}}
	r.expect(job, "built")
	if !r.audited(r.expect(job, "built").ID, jobs.AuditSetupCached) {
		t.Error("the set-up ran again")
	}
}
