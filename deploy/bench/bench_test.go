package bench

import (
	"testing"
	"time"

	"example.com/kiln/jobs"
)

// warmUp is how many jobs a service runs before it is measured: enough for its snapshot to be made.
const warmUp = 8

func BenchmarkShortPrograms(b *testing.B) {
	programs, base := shortPrograms(b), unpackBase(b)
	kiln, container, docker := startService(b), startService(b, "--backend", "container"), base.startDocker()
	// Docker takes so long that it gets an even sample.
	var sample []program
	for i := 0; i < len(programs); i += 4 {
		sample = append(sample, programs[i])
	}
	kiln.runPrograms(programs[:warmUp])
	container.runPrograms(programs[:warmUp])
	runEach(sample[:2], docker)

	rates := race(b,
		way{"kiln", len(programs), func() int { return kiln.runPrograms(programs) }},
		way{"bare", len(programs), func() int { return runEach(programs, base.bare) }},
		way{"docker-runsc", len(sample), func() int { return runEach(sample, docker) }},
		way{"container", len(programs), func() int { return container.runPrograms(programs) }},
	)
	reportRatio(b, "kiln", "bare", rates[0]/rates[1])
	reportRatio(b, "kiln", "docker-runsc", rates[0]/rates[2])
	reportRatio(b, "container", "bare", rates[3]/rates[1])
}

func BenchmarkNumpyPrograms(b *testing.B) {
	programs, base, kiln := numpyPrograms(b), unpackBase(b), startService(b)
	kiln.runPrograms(programs[:warmUp])
	rates := race(b,
		way{"kiln", len(programs), func() int { return kiln.runPrograms(programs) }},
		way{"bare", len(programs), func() int { return runEach(programs, base.bare) }},
	)
	reportRatio(b, "kiln", "bare", rates[0]/rates[1])
}

func BenchmarkIdleLatency(b *testing.B) {
	const samples, rest = 200, 150 * time.Millisecond
	base, kiln := unpackBase(b), startService(b)
	job := jobs.Job{Language: "python", Code: jobs.Text("print(1)")}
	timed := func(run func() (string, error)) float64 {
		time.Sleep(rest) // For the service to be idle again.
		began := time.Now()
		if output, err := run(); err != nil || output != "1\n" {
			b.Fatalf("printed %q: %v", output, err)
		}
		return time.Since(began).Seconds() * 1000
	}
	var ours, bare []float64
	for range warmUp + samples {
		ours = append(ours, timed(func() (string, error) {
			result, err := kiln.Client.Run(b.Context(), job)
			return result.Stdout, err
		}))
		python := base.bare("print(1)", "")
		bare = append(bare, timed(func() (string, error) {
			output, err := python.Output()
			return string(output), err
		}))
	}
	start, median, tail := quantile(bare[warmUp:], 0.5), quantile(ours[warmUp:], 0.5), quantile(ours[warmUp:], 0.99)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(start, "bare-median-ms")
	b.ReportMetric(median, "kiln-median-ms")
	b.ReportMetric(tail, "kiln-p99-ms")
	reportRatio(b, "median", "bare", median/start)
	reportRatio(b, "p99", "bare", tail/start)
}
