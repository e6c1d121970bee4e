package imagetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"example.com/kiln/sandbox/docker/dockertest"
	lt "example.com/kiln/sandbox/image/layer/layertest"
	"example.com/kiln/sandbox/image/registry/registrytest"
	"example.com/kiln/sandbox/sandboxtest"
)

// listTree prints each path with its type, mode, owners, and bytes or target. It leaves out what Docker or kiln adds to any image that it runs.
const listTree = `cd /
find . -mindepth 1 \( -path ./proc -o -path ./sys -o -path ./dev -o -path ./.dockerenv -o -path ./.kiln -o -path ./run/kiln -o -path ./work -o -path ./home/sandbox \
	-o -path ./etc/hosts -o -path ./etc/hostname -o -path ./etc/resolv.conf -o -path ./etc/mtab \) -prune -o -print >/dev/shm/paths
tr '\n' '\0' </dev/shm/paths | xargs -0 stat -c '%N %f %u:%g' | sort
sort /dev/shm/paths | while IFS= read -r path; do
	case $path in ./etc/passwd | ./etc/group) grep -v ^sandbox: "$path" ;; *) [ -L "$path" ] || [ ! -f "$path" ] || sha256sum "$path" ;; esac
done`

func TestBuildsEqualDockers(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, "--slots", "2")
	daemon := dockertest.StartFor(t)
	docker := func(t *testing.T, args ...string) string {
		t.Helper()
		var log bytes.Buffer
		// This is the client that came with the daemon.
		command := exec.CommandContext(r.ctx, "/usr/bin/docker", args...)
		command.Env, command.Stderr = []string{"DOCKER_HOST=" + daemon.Host, "DOCKER_BUILDKIT=1", "HOME=" + t.TempDir()}, &log
		output, err := command.Output()
		if strings.Contains(log.String(), "buildx component is missing") {
			sandboxtest.Missing(t, "this Docker needs docker-buildx to build with BuildKit")
		}
		if err != nil {
			t.Fatalf("docker %q: %v\n%s", args, err, &log)
		}
		return string(output)
	}
	base := registrytest.Image(t, v1.Config{}, r.busybox)
	ref := r.registry.Push("busybox:1", base)
	tag, err := name.NewTag(ref)
	r.must(err)
	saved := filepath.Join(t.TempDir(), "base.tar")
	r.must(tarball.WriteToFile(saved, tag, base))
	docker(t, "load", "--input", saved)

	context := buildContext(t)
	dockerfiles, err := filepath.Glob("testdata/*.Dockerfile")
	if err != nil || len(dockerfiles) < 10 {
		t.Fatalf("found %q: %v", dockerfiles, err)
	}
	for _, file := range dockerfiles {
		image := strings.TrimSuffix(filepath.Base(file), ".Dockerfile")
		t.Run(image, func(t *testing.T) {
			r := r.in(t)
			args := []string{"-f", file, "--build-arg", "BASE=" + ref, "--build-arg", "GIVEN=from the caller", context}
			docker(t, append([]string{"build", "--network=none", "--tag", image}, args...)...)
			want := docker(t, "run", "--rm", "--network=none", "--user=0", image, "sh", "-c", listTree)
			r.mustKiln(append([]string{"image", "build", image}, args...)...)
			got := r.run(asRoot(shell(image, listTree)))
			if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got.Stdout, "\n")); diff != "" || !strings.Contains(want, "./bin/busybox") {
				t.Errorf("the trees differ (-Docker +kiln):\n%s\n%s%s", diff, got.Message, got.Stderr)
			}
		})
	}
}

// buildContext returns the directory that all the Dockerfiles copy from.
func buildContext(t *testing.T) string {
	packed := lt.Tar(t,
		lt.Dir("pkg", 0o750).Of(7, 8), lt.File("pkg/tool", "tool").With(0o4755).Of(7, 8), lt.Link(tar.TypeLink, "pkg/same", "pkg/tool").With(0o4755).Of(7, 8),
		lt.Link(tar.TypeSymlink, "pkg/link", "tool"), lt.File("implied/deep/file", "deep"))
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(packed) // It is only memory.
	_ = zipper.Close()
	dir := writeTree(t, map[string]string{
		".dockerignore": "**/*.log\nsecrets\nvendor\n!vendor/kept/*.txt\n",
		"a.txt":         "a", "b.txt": "b", "c.md": "c", "run.sh": "#!/bin/sh\necho ran >/ran\n", "with space.txt": "space", "naïve.txt": "é",
		"src/main.c": "main", "src/lib/util.c": "util", "src/lib/debug.log": "log", "src/link": "->main.c", "src/dangling": "->/nowhere", "shortcut": "->src/lib",
		"secrets/key": "key", "vendor/kept/yes.txt": "yes", "vendor/kept/no.md": "no", "vendor/dropped/no.txt": "no",
		"plain.tar": string(packed), "zipped.tgz": zipped.String(), "false.tar": "no archive", "large.bin": noise(1 << 20),
	})
	if err := os.Mkdir(filepath.Join(dir, "src/empty"), 0o700); err != nil {
		t.Fatal(err)
	}
	return dir
}
