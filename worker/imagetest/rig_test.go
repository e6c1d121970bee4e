package imagetest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	lt "example.com/kiln/sandbox/image/layer/layertest"
	"example.com/kiln/sandbox/image/registry/registrytest"
)

// rig is a stack with an empty cache, and a registry that it may pull from.
type rig struct {
	*kilntest.Stack
	t        *testing.T
	ctx      context.Context
	registry *registrytest.Registry
	busybox  v1.Layer
	// base is the image that build starts from.
	base     string
	imageDir string
}

func newRig(t *testing.T, env []string, args ...string) *rig {
	t.Helper()
	kilntest.NeedSandboxes(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*kilntest.Timeout)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, registry: registrytest.Start(t, true), imageDir: kilntest.ImageDir(t)}
	r.busybox = r.layer(lt.Busybox(t)...)
	r.Stack = kilntest.UpWith(t, append(env, "SSL_CERT_FILE="+r.registry.CertFile),
		slices.Concat([]string{"--registry-allow", r.registry.Host, "--image-dir", r.imageDir, "--setup-cache-dir", t.TempDir()}, args)...)
	return r
}

// in returns the rig for a subtest.
func (r *rig) in(t *testing.T) *rig {
	own := *r
	own.t = t
	return &own
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) layer(entries ...lt.Entry) v1.Layer {
	return registrytest.Layer(r.t, lt.Tar(r.t, entries...))
}

// push pushes an image of BusyBox and more layers.
func (r *rig) push(path string, config v1.Config, layers ...v1.Layer) (ref, digest string) {
	r.t.Helper()
	image := registrytest.Image(r.t, config, append([]v1.Layer{r.busybox}, layers...)...)
	return r.registry.Push(path, image), registrytest.Digest(r.t, image)
}

// worker is one that shares nothing on the host with any other.
type worker struct {
	*kilntest.Process
	imageDir string
}

func (r *rig) startWorker(args ...string) worker {
	r.t.Helper()
	return r.startWorkerIn(kilntest.ImageDir(r.t), args...)
}

func (r *rig) startWorkerIn(imageDir string, args ...string) worker {
	r.t.Helper()
	own := []string{"worker", "--slots", "2", "--image-dir", imageDir, "--setup-cache-dir", r.t.TempDir(), "--snapshot-dir", r.t.TempDir()}
	w := worker{r.Command(append(own, args...)...).Start(r.t), imageDir}
	w.AwaitLog("ready")
	return w
}

// kiln runs a command as a client on another machine would, with no images of its own.
func (r *rig) kiln(args ...string) kilntest.Output {
	r.t.Helper()
	command := r.Command(args...)
	command.Env = append(command.Env, "KILN_IMAGE_DIR="+r.t.TempDir())
	return command.Run(r.t)
}

func (r *rig) mustKiln(args ...string) kilntest.Output {
	r.t.Helper()
	output := r.kiln(args...)
	if output.Code != 0 {
		r.t.Fatalf("kiln %q exited with %d:\n%s%s", args, output.Code, output.Stdout, output.Stderr)
	}
	return output
}

// tenant returns the rig as a new tenant sees it.
func (r *rig) tenant(name string, settings ...string) *rig {
	r.t.Helper()
	r.mustKiln(append([]string{"tenant", "create", name}, settings...)...)
	own, stack := *r, *r.Stack
	own.Stack, stack.Vars = &stack, maps.Clone(r.Vars)
	var key struct{ Token string }
	r.must(json.Unmarshal([]byte(r.mustKiln("key", "create", "--tenant", name, "--scopes", "admin", "--json").Stdout), &key))
	stack.Vars["KILN_TOKEN"] = key.Token
	var err error
	stack.Client, err = client.New(client.Config{URL: stack.Vars["KILN_URL"], Token: key.Token})
	r.must(err)
	r.t.Cleanup(stack.Client.Close)
	return &own
}

func shell(image, script string) jobs.Job {
	return jobs.Job{Image: image, Command: []string{"sh", "-c", script}}
}

func asRoot(job jobs.Job) jobs.Job {
	job.User = jobs.UserRoot
	return job
}

func (r *rig) run(job jobs.Job) jobs.Result {
	r.t.Helper()
	result, err := r.Client.Run(r.ctx, job)
	r.must(err)
	return result
}

func (r *rig) check(result jobs.Result, want string) jobs.Result {
	r.t.Helper()
	if result.Status != jobs.StatusOK || strings.TrimSpace(result.Stdout) != want {
		r.t.Errorf("got %s %q %q (%s %s), want %q", result.Status, result.Stdout, result.Stderr, result.Message, result.SetupOutput, want)
	}
	return result
}

func (r *rig) expect(job jobs.Job, want string) jobs.Result {
	r.t.Helper()
	return r.check(r.run(job), want)
}

func (r *rig) expectRefusal(job jobs.Job, words string) {
	r.t.Helper()
	_, err := r.Client.Submit(r.ctx, job)
	if refusal, ok := errors.AsType[*jobs.Problem](err); !ok || refusal.Status != http.StatusBadRequest || refusal.Field != "image" || !strings.Contains(refusal.Detail, words) {
		r.t.Errorf("%s gave %v, want a refusal with %q", job.Image, err, words)
	}
}

func (r *rig) expectFailure(result jobs.Result, status jobs.Status, words string) {
	r.t.Helper()
	if result.Status != status || !strings.Contains(result.Message, words) {
		r.t.Errorf("got %s: %s; want %s with %q\n%s", result.Status, result.Message, status, words, result.Stdout)
	}
}

func (r *rig) audited(id string, kind jobs.AuditKind) bool {
	r.t.Helper()
	events, err := r.Client.Audit(r.ctx, id)
	r.must(err)
	return slices.ContainsFunc(events, func(event jobs.AuditEvent) bool { return event.Kind == kind })
}

// noise returns text that does not compress.
func noise(bytes int) string {
	data := make([]byte, bytes)
	_, _ = rand.Read(data) // It never fails.
	return string(data)
}

func sizeOf(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // It has just been evicted.
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

// writeTree makes a directory of files. A text that begins with "->" makes a symbolic link, and one with "#!" a program.
func writeTree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path, mode := filepath.Join(dir, name), fs.FileMode(0o640)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		err := os.MkdirAll(filepath.Dir(path), 0o750)
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(text), mode))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
