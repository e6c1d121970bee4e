package bench

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/docker/dockertest"
	lt "example.com/kiln/sandbox/image/layer/layertest"
	"example.com/kiln/sandbox/image/registry/registrytest"
)

// puller is a service with an empty cache, and a registry on loopback that it may pull from.
type puller struct {
	service
	registry *registrytest.Registry
	base     root
}

func startPuller(b *testing.B) puller {
	registry := registrytest.Start(b, false)
	return puller{startService(b, "--registry-allow", registry.Host, "--image-dir", kilntest.ImageDir(b)), registry, unpackBase(b)}
}

// layerOf packs a directory of the base image, with a file that makes the layer one that nobody has seen.
func (p puller) layerOf(dir string) v1.Layer {
	if err := os.WriteFile(filepath.Join(p.base.dir, dir, "unique"), []byte(rand.Text()), 0o644); err != nil {
		p.b.Fatal(err)
	}
	packed, err := exec.CommandContext(p.b.Context(), "tar", "-C", p.base.dir, "-c", dir).Output()
	if err != nil {
		p.b.Fatal(err)
	}
	return registrytest.Layer(p.b, packed)
}

func (p puller) push(layers ...v1.Layer) string {
	image := registrytest.Image(p.b, v1.Config{}, layers...)
	return p.registry.Push(fmt.Sprint("image:", time.Now().UnixNano()), image)
}

// milliseconds times a job that must print 1.
func (p puller) milliseconds(image string, command ...string) float64 {
	began := time.Now()
	if result, err := p.Client.Run(p.b.Context(), jobs.Job{Image: image, Command: command}); err != nil || result.Stdout != "1\n" {
		p.b.Fatalf("%+v: %v", result, err)
	}
	return time.Since(began).Seconds() * 1000
}

// BenchmarkNewImage times the first job on an image of which all is new, and then on one that adds a layer to that.
func BenchmarkNewImage(b *testing.B) {
	p := startPuller(b)
	daemon := dockertest.StartFor(b)
	listener, err := daemon.Listen(p.registry.Host)
	if err != nil {
		b.Fatal(err)
	}
	defer listener.Close()
	go func() { _ = http.Serve(listener, p.registry) }()

	// Neither pays for what the other left running, such as kiln's upload to its bucket.
	settle := func() {
		time.Sleep(5 * time.Second)
		syscall.Sync()
	}
	times := map[string][]float64{}
	measure := func(name, image string) {
		settle()
		times["kiln-"+name] = append(times["kiln-"+name], p.milliseconds(image, "python3", "-c", "print(1)"))
		settle()
		began := time.Now()
		p.base.must(exec.CommandContext(b.Context(), "docker", "--host", daemon.Host, "pull", image))
		p.base.must(exec.CommandContext(b.Context(), "docker", "--host", daemon.Host, "run", "--rm", "--network=none", image, "python3", "-c", "print(1)"))
		times["docker-"+name] = append(times["docker-"+name], time.Since(began).Seconds()*1000)
	}
	for range *rounds {
		base := p.layerOf(".")
		measure("all-new", p.push(base))
		measure("one-layer", p.push(base, p.layerOf("usr/lib/python3")))
	}
	for name, values := range times {
		b.ReportMetric(quantile(values, 0.5), name+"-ms")
	}
	for _, name := range []string{"all-new", "one-layer"} {
		reportRatio(b, "kiln", "docker-"+name, quantile(times["kiln-"+name], 0.5)/quantile(times["docker-"+name], 0.5))
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkLayeredImage compares jobs on an image of 30 layers with jobs on the flat image that is its lowest.
// Each layer above has directories on Python's way, and is too large to be merged into another.
func BenchmarkLayeredImage(b *testing.B) {
	p := startPuller(b)
	layers := []v1.Layer{p.layerOf(".")}
	for i := range 29 {
		padding := slices.Repeat([]byte{byte(i)}, 1<<20)
		layers = append(layers, registrytest.Layer(b, lt.Tar(b,
			lt.File(fmt.Sprint("usr/lib/python3/dist-packages/padding", i), string(padding)), lt.File(fmt.Sprint("usr/bin/padding", i), ""), lt.File(fmt.Sprint("etc/padding", i), ""))))
	}
	images := []string{"base", p.push(layers...)}
	for name, command := range map[string][]string{"echo": {"echo", "1"}, "python": {"python3", "-c", "print(1)"}} {
		var alone, rates [2][]float64
		for round := range warmUp + 20**rounds {
			for i, image := range images {
				time.Sleep(150 * time.Millisecond)
				if took := p.milliseconds(image, command...); round >= warmUp {
					alone[i] = append(alone[i], took)
				}
			}
		}
		// In a batch, no sandbox is ready beforehand.
		for range *rounds {
			for i, image := range images {
				batch, began := slices.Repeat([]jobs.Job{{Image: image, Command: command, ExpectedStdout: jobs.Text("1\n")}}, 100), time.Now()
				rates[i] = append(rates[i], float64(p.run(batch...))/time.Since(began).Seconds())
			}
		}
		b.ReportMetric(quantile(alone[0], 0.5), name+"-flat-ms")
		reportRatio(b, name+"-alone-layered", "flat", quantile(alone[1], 0.5)/quantile(alone[0], 0.5))
		reportRatio(b, name+"-batch-layered", "flat", quantile(rates[0], 0.5)/quantile(rates[1], 0.5))
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkCachedSetup times `kiln test` with no set-up, and with cached ones of 1 MB and 1 GB.
func BenchmarkCachedSetup(b *testing.B) {
	kiln, dir := startService(b, "--setup-cache-dir", b.TempDir()), b.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "lock"), nil, 0o644); err != nil {
		b.Fatal(err)
	}
	withSetup := func(megabytes int) []string {
		script := fmt.Sprintf("mkdir deps && head -c %dM /dev/urandom | split -b 64K -a 4 - deps/", megabytes)
		return []string{"--setup", script, "--setup-input", "lock", "--", "test", "-s", "deps/aaaa"}
	}
	ways := [][]string{{"--", "test", "-e", "lock"}, withSetup(1), withSetup(1024)}
	var times [3][]float64
	for round := range warmUp + 20**rounds {
		for i, args := range ways {
			time.Sleep(150 * time.Millisecond)
			began := time.Now()
			if output := kiln.Command(append([]string{"test", dir, "--disk-mb", "2048"}, args...)...).Run(b); output.Code != 0 {
				b.Fatalf("%+v", output)
			}
			if round >= warmUp {
				times[i] = append(times[i], time.Since(began).Seconds()*1000)
			}
		}
	}
	none := quantile(times[0], 0.5)
	b.ReportMetric(none, "no-setup-ms")
	b.ReportMetric(quantile(times[1], 0.5)-none, "1MB-adds-ms")
	b.ReportMetric(quantile(times[2], 0.5)-none, "1GB-adds-ms")
	b.ReportMetric(0, "ns/op")
}
