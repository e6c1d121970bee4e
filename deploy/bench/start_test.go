package bench

import (
	"testing"
	"time"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/docker"
	"example.com/kiln/sandbox/docker/dockertest"
	"example.com/kiln/sandbox/gvisor"
	"example.com/kiln/sandbox/sandboxtest"
)

// BenchmarkStart times a sandbox from nothing until its agent answers, with no pool to hide that.
func BenchmarkStart(b *testing.B) {
	spec := sandbox.Spec{Image: sandboxtest.Image(b, "base"), MemoryBytes: 2 << 30, CPUs: 1, Pids: 256, DiskBytes: 500 << 20}
	agent := sandboxtest.Agent(b)
	measure := func(name string, backend sandbox.Backend, specFor func(i int) sandbox.Spec) {
		var times []float64
		for i := range warmUp + 20 {
			began := time.Now()
			box, err := sandbox.Start(b.Context(), backend, specFor(i))
			if err != nil {
				b.Fatal(err)
			}
			times = append(times, time.Since(began).Seconds()*1000)
			box.Destroy()
		}
		b.ReportMetric(quantile(times[warmUp:], 0.5), name+"-ms")
	}
	same := func(int) sandbox.Spec { return spec }

	gVisor, err := gvisor.New(gvisor.Config{Agent: agent})
	if err != nil {
		b.Fatal(err)
	}
	defer gVisor.Close()
	measure("gvisor-restored", gVisor, same)
	measure("gvisor-cold", gVisor, func(i int) sandbox.Spec {
		unseen := spec
		unseen.Pids += 1 + i
		return unseen
	})

	runsc, _ := gvisor.FindRunsc("")
	daemon, err := dockertest.Start(b.Context(), runsc)
	if err != nil {
		b.Fatal(err)
	}
	defer daemon.Stop()
	for name, runtime := range map[string]string{"docker": "", "docker-runsc": dockertest.Runsc} {
		backend, err := docker.New(b.Context(), docker.Config{Host: daemon.Host, Runtime: runtime, Agent: agent})
		if err != nil {
			b.Fatal(err)
		}
		measure(name, backend, same)
		backend.Close()
	}
	b.ReportMetric(0, "ns/op")
}
