package imagetest

import (
	"archive/tar"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	lt "example.com/kiln/sandbox/image/layer/layertest"
	"example.com/kiln/sandbox/image/registry/registrytest"
	"example.com/kiln/store/storetest"
)

func TestPulling(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, "--slots", "1", "--max-image-mb", "64")
	for _, test := range []struct {
		name string
		run  func(*rig)
	}{
		{"a batch keeps one digest, and waits without a slot", (*rig).oneDigestAndNoSlot},
		{"layers", (*rig).layers},
		{"a repository in the image", (*rig).repositoryInTheImage},
		{"the caller's errors", (*rig).callersErrors},
		{"tenants", (*rig).tenants},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(r.in(t)) })
	}
}

// holdLayer has the registry send half of a layer, and then wait until release is called.
func (r *rig) holdLayer(layer v1.Layer) (reached <-chan struct{}, release func()) {
	began, released := make(chan struct{}), make(chan struct{})
	digest, announce := registrytest.Digest(r.t, layer), sync.OnceFunc(func() { close(began) })
	size, err := layer.Size()
	r.must(err)
	r.registry.Intercept.Store(new(func(w http.ResponseWriter, request *http.Request) bool {
		held := request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, digest)
		if held {
			r.registry.Serve(&pausingWriter{ResponseWriter: w, left: size / 2, pause: func() { announce(); <-released }}, request)
		}
		return held
	}))
	release = sync.OnceFunc(func() { close(released) })
	r.t.Cleanup(release)
	return began, release
}

type pausingWriter struct {
	http.ResponseWriter
	left  int64
	pause func()
}

func (w *pausingWriter) Write(data []byte) (int, error) {
	first := data[:max(0, min(w.left, int64(len(data))))]
	n, err := w.ResponseWriter.Write(first)
	w.left -= int64(n)
	if err != nil || n == len(data) {
		return n, err
	}
	w.pause()
	more, err := w.ResponseWriter.Write(data[n:])
	return n + more, err
}

func (r *rig) oneDigestAndNoSlot() {
	large := r.layer(lt.File("version", "one"), lt.File("large", noise(8<<20)))
	ref, digest := r.push("app:latest", v1.Config{Env: []string{"FROM_IMAGE=yes"}}, large)
	reached, release := r.holdLayer(large)
	job := shell(ref, "echo $(cat /version) $FROM_IMAGE")
	job.Limits = jobs.Limits{WallSeconds: 20, TotalSeconds: 20}
	batch, err := r.Client.SubmitBatch(r.ctx, jobs.Batch{Jobs: []jobs.Job{job, job, job}})
	r.must(err)
	<-reached
	r.push("app:latest", v1.Config{}, r.layer(lt.File("version", "two")))
	kilntest.Eventually(r.t, "the batch shows how far its pull has come", func() bool {
		status, err := r.Client.Batch(r.ctx, batch.ID)
		return err == nil && strings.Contains(status.Waiting, "being pulled: ") && !strings.Contains(status.Waiting, ": 0 of")
	})
	// The worker has one slot.
	r.expect(job, "two")
	release()
	for line, err := range r.Client.Results(r.ctx, batch.ID) {
		r.must(err)
		result := line.Result
		if r.check(result, "one yes").Image != ref+"@"+digest || result.Attempts != 1 {
			r.t.Errorf("it ran on %s, in %d attempts", result.Image, result.Attempts)
		}
	}
	r.expect(shell(ref+"@"+digest, "cat /version"), "one")
	if r.registry.Downloads(large) != 1 || r.registry.Downloads(r.busybox) != 1 {
		r.t.Errorf("the layers were fetched %d and %d times", r.registry.Downloads(large), r.registry.Downloads(r.busybox))
	}
}

// pushDeep pushes an image of 110 layers, in which inspectDeep looks.
func (r *rig) pushDeep() string {
	layers := []v1.Layer{
		r.layer(lt.Dir("data", 0o750).Of(7, 8), lt.File("data/old", ""), lt.File("gone/file", ""), lt.Link(tar.TypeFifo, "fifo", ""), lt.Link(tar.TypeChar, "device", "")),
		r.layer(lt.File("data/.wh..wh..opq", ""), lt.File(".wh.gone", ""), lt.File("data/tool", "").With(0o6711).Of(7, 8)),
	}
	for i := len(layers) + 1; i < 110; i++ {
		layers = append(layers, r.layer(lt.File(fmt.Sprint("pad/", i), strings.Repeat("x", 300<<10)), lt.File("last", fmt.Sprint(i))))
	}
	ref, _ := r.push("deep:1", v1.Config{}, layers...)
	return ref
}

const (
	inspectDeep = `stat -c '%n %a %u:%g' /data /data/*; stat -c %F /fifo; ls -d /gone /device 2>/dev/null; ls /pad | wc -l; cat /last`
	deepForRoot = "/data 750 7:8\n/data/tool 6711 7:8\nfifo\n107\n109"
	deepForJobs = "/data 750 1000:1000\n/data/tool 711 1000:1000\nfifo\n107\n109"
)

func (r *rig) layers() {
	ref := r.pushDeep()
	r.expect(asRoot(shell(ref, inspectDeep)), deepForRoot)
	r.expect(shell(ref, inspectDeep), deepForJobs)
}

func (r *rig) repositoryInTheImage() {
	ref, _ := r.push("repository:1", v1.Config{}, r.layer(lt.File("testbed/code", "old\n"), lt.File("work/notes", "brought\n")))
	job := shell(ref, "read line; echo $line >>code; echo $line >>/work/notes; cat code /work/notes")
	job.Workdir, job.Writable = "/testbed", []string{"/testbed"}
	job.Cases = &jobs.Cases{List: []jobs.Case{
		{Stdin: jobs.Text("a\n"), ExpectedStdout: jobs.Text("old\na\nbrought\na\n")}, {Stdin: jobs.Text("b\n"), ExpectedStdout: jobs.Text("old\nb\nbrought\nb\n")},
	}}
	for _, writable := range []string{"/testbed", "/"} {
		job.Writable = []string{writable}
		if result := r.run(job); result.Verdict != jobs.VerdictPassed {
			r.t.Errorf("with %s writable: %+v", writable, result.Cases)
		}
	}
}

func (r *rig) callersErrors() {
	r.expectRefusal(shell(r.registry.Host+"/absent:1", ""), "no such image")
	r.expectRefusal(shell("registry.example.com/app:1", ""), "--registry-allow")
	r.expectRefusal(shell("absent", ""), "no worker")
	r.expectRefusal(shell(r.registry.Host+"/Upper:1", ""), "not an OCI reference")

	bomb, _ := r.push("bomb:1", v1.Config{}, r.layer(lt.File("zeros", strings.Repeat("\x00", 65<<20))))
	r.expectFailure(r.run(shell(bomb, "true")), jobs.StatusSetupError, "at layer 2, it unpacks to more than the maximum of 64 MB")
	escape, _ := r.push("escape:1", v1.Config{}, r.layer(lt.File("../../outside", "")))
	r.expectFailure(r.run(shell(escape, "true")), jobs.StatusSetupError, "leaves the image")

	// A layer that is missing fails the jobs that wait for it, and not those that come once it is back.
	layer := r.layer(lt.File("back", "back"))
	ref, _ := r.push("holed:1", v1.Config{}, layer)
	r.registry.Intercept.Store(new(func(w http.ResponseWriter, request *http.Request) bool {
		missing := strings.HasSuffix(request.URL.Path, registrytest.Digest(r.t, layer))
		if missing {
			w.WriteHeader(http.StatusNotFound)
		}
		return missing
	}))
	judged := shell(ref, "cat /back")
	judged.ExpectedStdout = jobs.Text("back")
	result := r.run(judged)
	r.expectFailure(result, jobs.StatusSetupError, "the registry lacks its layer")
	if result.Verdict != "" {
		r.t.Errorf("a job that never ran got the verdict %s", result.Verdict)
	}
	r.registry.Intercept.Store(nil)
	r.expect(shell(ref, "cat /back"), "back")
}

func (r *rig) tenants() {
	owner, other := r.tenant("owner"), r.tenant("other")
	secret := r.layer(lt.File("secret", "the owner's"))
	ref, digest := r.push(registrytest.Private+"app:1", v1.Config{}, secret)
	owner.expectRefusal(shell(ref, ""), "kiln registry login")
	if output := owner.Command("registry", "login", r.registry.Host, "-u", registrytest.Username).WithStdin("wrong\n").Run(r.t); output.Code != 0 {
		r.t.Fatal(output.Stderr)
	}
	owner.expectRefusal(shell(ref, ""), "refused the login")
	_, err := owner.Client.LogIn(r.ctx, r.registry.Host, registrytest.Username, registrytest.Password)
	r.must(err)
	owner.expect(shell(ref, "cat /secret"), "the owner's")
	var stored string
	r.must(storetest.Connect(r.t, r.Vars["KILN_DATABASE_URL"]).QueryRow(r.ctx, "select password from registry_logins").Scan(&stored))
	if listed := owner.mustKiln("registry", "list", "--json").Stdout; !strings.Contains(listed, registrytest.Username) || strings.Contains(listed+stored, registrytest.Password) {
		r.t.Errorf("the logins are %s, and the stored password %q", listed, stored)
	}

	// Neither the image's digest nor its layer's opens it, although the worker has both. The registry claims to have that layer, and sends nothing.
	other.expectRefusal(shell(ref+"@"+digest, ""), "needs a login")
	forged, _ := r.push("forged:1", v1.Config{}, secret)
	r.registry.Intercept.Store(new(func(w http.ResponseWriter, request *http.Request) bool {
		withheld := request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, registrytest.Digest(r.t, secret))
		if withheld {
			w.WriteHeader(http.StatusNotFound)
		}
		return withheld
	}))
	defer r.registry.Intercept.Store(nil)
	other.expectFailure(other.run(shell(forged, "cat /secret")), jobs.StatusSetupError, "lacks its layer")

	public, _ := r.push("team/app:1", v1.Config{})
	r.mustKiln("tenant", "update", "other", "--registry-allow", r.registry.Host+"/team")
	other.expect(shell(public, "echo allowed"), "allowed")
	other.expectRefusal(shell(forged, ""), "this tenant is allowed")
	r.mustKiln("tenant", "update", "other", "--registry-allow", "none")
	other.expectRefusal(shell(public, ""), "this tenant is allowed")
}
