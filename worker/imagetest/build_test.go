package imagetest

import (
	"archive/tar"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	lt "example.com/kiln/sandbox/image/layer/layertest"
)

func TestBuilding(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, "--slots", "2", "--max-image-mb", "500", "--egress-allow", "127.0.0.1")
	r.base, _ = r.push("busybox:1", v1.Config{})
	for _, test := range []struct {
		name string
		run  func(*rig)
	}{
		{"here-documents", (*rig).hereDocuments},
		{"groups", (*rig).buildGroups},
		{"the cache", (*rig).buildCache},
		{"the log streams, and a build can be cancelled", (*rig).logAndCancel},
		{"failures", (*rig).buildFailures},
		{"the network", (*rig).buildNetwork},
		{"add, list and rm", (*rig).addListRemove},
		{"a recipe", (*rig).recipe},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(r.in(t)) })
	}
}

// build builds a Dockerfile that starts from BusyBox, with no context.
func (r *rig) build(build jobs.Build) jobs.Result {
	r.t.Helper()
	build.Dockerfile = "FROM " + r.base + "\n" + build.Dockerfile
	result, err := r.Client.BuildImage(r.ctx, build)
	r.must(err)
	result, err = r.Client.Wait(r.ctx, result.ID)
	r.must(err)
	return result
}

func (r *rig) mustBuild(build jobs.Build) jobs.Result {
	r.t.Helper()
	result := r.build(build)
	if result.Status != jobs.StatusOK {
		r.t.Fatalf("the build came to %s: %s\n%s", result.Status, result.Message, result.Stdout)
	}
	return result
}

func (r *rig) hereDocuments() {
	r.mustBuild(jobs.Build{Name: "heredocs", Args: map[string]string{"WORD": "given"}, Dockerfile: `ARG WORD=default
COPY <<expanded <<"literal" /notes/
$WORD
expanded
$WORD
literal
RUN <<END
echo first >/notes/script
echo $WORD >>/notes/script
END
RUN <<END
#!/bin/awk -f
BEGIN { print 6 * 7 >"/notes/interpreted" }
END
RUN cat <<-A >/notes/two && cat <<B >>/notes/two
	a
	A
b
B
`})
	r.expect(shell("heredocs", "cd /notes; cat expanded literal script interpreted two"), "given\n$WORD\nfirst\ngiven\n42\na\nb")
}

func (r *rig) buildGroups() {
	r.mustBuild(jobs.Build{Name: "groups", Dockerfile: "RUN mkdir -m 777 /out\nUSER 4321:500\nRUN id >/out/id\n"})
	r.expect(shell("groups", "cat /out/id"), "uid=4321 gid=500 groups=500")
}

func (r *rig) buildCache() {
	const random = "cat /proc/sys/kernel/random/uuid >"
	dir := writeTree(r.t, map[string]string{"Dockerfile": "FROM " + r.base + "\nRUN " + random + "/first\nCOPY file /\nRUN " + random + "/second\n", "file": "one"})
	built := func(as *rig, flags ...string) []string {
		as.mustKiln(append([]string{"image", "build", "cached", dir}, flags...)...)
		return strings.Fields(as.run(shell("cached", "cat /first /second")).Stdout)
	}
	original := built(r)
	compare := func(change string, got []string, first, second bool) {
		if len(got) != 2 || (got[0] == original[0]) != first || (got[1] == original[1]) != second {
			r.t.Errorf("%s, the steps gave %q, and before %q", change, got, original)
		}
	}
	r.must(os.WriteFile(filepath.Join(dir, "file"), []byte("one"), 0))
	compare("with a file touched", built(r), true, true)
	compare("for another tenant", built(r.tenant("builder")), false, false)
	r.must(os.WriteFile(filepath.Join(dir, "file"), []byte("two"), 0))
	compare("with a file changed", built(r), true, false)
	compare("with --no-cache", built(r, "--no-cache"), false, false)
}

func (r *rig) logAndCancel() {
	dir := writeTree(r.t, map[string]string{"Dockerfile": "FROM " + r.base + "\nRUN echo $((6*7))ish; sleep 600\n"})
	building := r.Command("image", "build", "slow", dir).Start(r.t)
	kilntest.Eventually(r.t, "the log shows while the step runs", func() bool { return strings.Contains(building.Stderr(), "42ish") })
	building.CtrlC()
	building.Wait()
	r.expectRefusal(shell("slow", ""), "no worker")
}

func (r *rig) buildFailures() {
	for _, test := range []struct {
		dockerfile string
		limits     jobs.Limits
		status     jobs.Status
		words      string
	}{
		{"RUN true\nRUN exit 3", jobs.Limits{}, jobs.StatusRuntimeError, "line 3"},
		{"RUN sleep 600", jobs.Limits{WallSeconds: 1}, jobs.StatusTimeout, "line 2"},
		{"RUN head -c 40000000 /dev/zero >/large", jobs.Limits{DiskMB: 16}, jobs.StatusRuntimeError, "line 2"},
		{"RUN dd if=/dev/zero of=/sparse bs=1M seek=500 count=1", jobs.Limits{}, jobs.StatusSetupError, "maximum of 500 MB"},
		{"COPY absent /", jobs.Limits{}, jobs.StatusSetupError, `no "absent" to copy`},
		{"COPY ../../etc/passwd /", jobs.Limits{}, jobs.StatusSetupError, `no "etc/passwd" to copy`},
		{"USER absent\nRUN true", jobs.Limits{}, jobs.StatusSetupError, `no user or group "absent"`},
	} {
		r.expectFailure(r.build(jobs.Build{Name: "broken", Dockerfile: test.dockerfile, Limits: test.limits}), test.status, test.words)
	}
	r.expectRefusal(shell("broken", ""), "no worker")

	dir := writeTree(r.t, map[string]string{"Dockerfile": "FROM " + r.base + "\nRUN true\nEXPOSE 80\n"})
	if refused := r.kiln("image", "build", "served", dir); refused.Code != 2 || !strings.Contains(refused.Stderr, "EXPOSE") {
		r.t.Errorf("EXPOSE gave %+v", refused)
	}
	r.mustKiln("image", "build", "served", dir, "--ignore-metadata")
	if refused := r.tenant("unrooted", "--deny-root").kiln("image", "build", "served", dir, "--ignore-metadata"); !strings.Contains(refused.Stderr, "RUN needs root") {
		r.t.Errorf("a tenant without root got %+v", refused)
	}
}

func (r *rig) buildNetwork() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served\n") }))
	defer server.Close()
	add, run := fmt.Sprintf("ADD --checksum=%s %s/added /\n", jobs.Digest([]byte("served\n")), server.URL), "RUN wget -O /fetched "+server.URL+"\n"
	r.expectFailure(r.build(jobs.Build{Name: "online", Dockerfile: add}), jobs.StatusSetupError, "cannot be fetched")
	r.expectFailure(r.build(jobs.Build{Name: "online", Dockerfile: run}), jobs.StatusRuntimeError, "line 2")

	online := r.tenant("online", "--network-allow", server.Listener.Addr().String())
	online.mustBuild(jobs.Build{Name: "online", Dockerfile: add + run})
	online.expect(asRoot(shell("online", "cat /added /fetched; stat -c %a /added")), "served\nserved\n600")
	wrong := strings.Replace(add, jobs.Digest([]byte("served\n")), jobs.Digest(nil), 1)
	online.expectFailure(online.build(jobs.Build{Name: "online", Dockerfile: wrong}), jobs.StatusSetupError, "has the checksum")
}

func (r *rig) addListRemove() {
	archive := filepath.Join(r.t.TempDir(), "root.tar")
	entries := append(lt.Busybox(r.t), lt.File("owned", "").With(0o4750).Of(7, 8), lt.Link(tar.TypeLink, "linked", "owned"))
	r.must(os.WriteFile(archive, lt.Tar(r.t, entries...), 0o644))
	user := r.tenant("user")
	r.mustKiln("image", "add", "for-all", archive, "--env", "WORD=set")
	r.mustKiln("image", "add", "operators", r.base, "--private")
	user.mustKiln("image", "add", "users", r.base)

	user.expect(asRoot(shell("for-all", "echo $WORD; stat -c '%a %u:%g' /linked")), "set\n4750 7:8")
	user.expect(shell("users", "echo ran"), "ran")
	user.expectRefusal(shell("operators", ""), "no worker")
	r.expectRefusal(shell("users", ""), "no worker")
	listed := user.mustKiln("image", "list").Stdout
	for name, want := range map[string]bool{"base": true, "for-all": true, "users": true, "operators": false} {
		if strings.Contains(listed, "\n"+name+" ") != want {
			r.t.Errorf("%s is listed wrongly in:\n%s", name, listed)
		}
	}
	if user.kiln("image", "rm", "for-all").Code == 0 {
		r.t.Error("a tenant removed the operator's image")
	}
	user.mustKiln("image", "rm", "users")
	user.expectRefusal(shell("users", ""), "no worker")
}

// The recipe adds to the worker's own base image, on which the languages go on working.
func (r *rig) recipe() {
	r.mustKiln("image", "build", "tools", "--fleet", "--env", "WORD=set", "--run", "echo $WORD $(id -u) >/opt/made")
	r.expect(jobs.Job{Image: "tools", Language: "python", Code: jobs.Text("import os; print(open('/opt/made').read(), os.environ['WORD'], sep='')")}, "set 0\nset")

	unprivileged, _ := r.push("unprivileged:1", v1.Config{User: "7"})
	r.mustKiln("image", "build", "as-root", "--from", unprivileged, "--run", "id -u >/made")
	r.expect(shell("as-root", "cat /made"), "0")
	if image, err := r.Client.Image(r.ctx, "as-root"); err != nil || image.User != "7" {
		r.t.Errorf("the image is %+v: %v", image, err)
	}
}
