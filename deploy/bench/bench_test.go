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
	kiln, docker := startService(b), base.startDocker()
	// Docker takes so long that it gets an even sample.
	var sample []program
	for i := 0; i < len(programs); i += 4 {
		sample = append(sample, programs[i])
	}
	kiln.runPrograms(programs[:warmUp])
	runEach(sample[:2], docker)

	rates := race(b,
		way{"kiln", len(programs), func() int { return kiln.runPrograms(programs) }},
		way{"bare", len(programs), func() int { return runEach(programs, base.bare) }},
		way{"docker-runsc", len(sample), func() int { return runEach(sample, docker) }},
	)
	reportRatio(b, "kiln", "bare", rates[0]/rates[1])
	reportRatio(b, "kiln", "docker-runsc", rates[0]/rates[2])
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

// allOf counts the cases of a job if it passes.
func (s service) allOf(language, code string, cases []jobs.Case) int {
	return len(cases) * s.run(jobs.Job{Language: language, Code: jobs.Text(code), Cases: &jobs.Cases{List: cases}})
}

// One job's cases run one after another, and so do the bare starts.
func BenchmarkPythonCases(b *testing.B) {
	cases, base, kiln := squares(200), unpackBase(b), startService(b)
	for range warmUp {
		kiln.allOf("python", pythonSquare, cases[:2])
	}
	rates := race(b,
		way{"kiln-cases", len(cases), func() int { return kiln.allOf("python", pythonSquare, cases) }},
		way{"bare-starts", len(cases), func() (right int) {
			for _, c := range cases {
				if output, _ := base.bare(pythonSquare, string(c.Stdin.Data)).Output(); string(output) == string(c.ExpectedStdout.Data) {
					right++
				}
			}
			return right
		}},
	)
	reportRatio(b, "kiln", "bare", rates[0]/rates[1])
}

// The separate jobs use every slot, and the one job only one.
func BenchmarkCppCases(b *testing.B) {
	cases, kiln := squares(200), startService(b)
	var separate []jobs.Job
	for _, c := range cases[:40] {
		separate = append(separate, jobs.Job{Language: "cpp", Code: jobs.Text(cppSquare), Stdin: c.Stdin, ExpectedStdout: c.ExpectedStdout})
	}
	kiln.run(separate[:warmUp]...)
	rates := race(b,
		way{"cases", len(cases), func() int { return kiln.allOf("cpp", cppSquare, cases) }},
		way{"separate-jobs", len(separate), func() int { return kiln.run(separate...) }},
	)
	reportRatio(b, "cases", "jobs", rates[0]/rates[1])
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
