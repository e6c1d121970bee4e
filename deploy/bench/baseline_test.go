package bench

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"example.com/kiln/jobs"
)

var baselineDir = flag.String("baseline", "", "a directory that build-baseline has filled")

// startBaseline starts the earlier kiln, with its own gVisor and images.
func startBaseline(b *testing.B) service {
	if *baselineDir == "" {
		b.Skip("there is no earlier kiln to compare with; use `make bench BASELINE=COMMIT`")
	}
	const variable = "KILN_TEST_BINARY"
	current := os.Getenv(variable)
	b.Setenv(variable, filepath.Join(*baselineDir, "kiln"))
	defer b.Setenv(variable, current)
	return startService(b, "--runsc", filepath.Join(*baselineDir, "gvisor/runsc"), "--image-dir", filepath.Join(*baselineDir, "images"))
}

// BenchmarkBaseline compares this kiln with an earlier one, both on gVisor.
func BenchmarkBaseline(b *testing.B) {
	before, now, programs, cases := startBaseline(b), startService(b), shortPrograms(b), squares(200)
	before.runPrograms(programs[:warmUp])
	now.runPrograms(programs[:warmUp])
	fresh := jobs.Job{Language: "python", Code: jobs.Text(pythonSquare)}
	shared := fresh
	shared.CaseProcess = jobs.CaseProcessShared
	rates := race(b,
		way{"programs-before", len(programs), func() int { return before.runPrograms(programs) }},
		way{"programs", len(programs), func() int { return now.runPrograms(programs) }},
		before.withCases("cases-before", fresh, cases),
		now.withCases("fresh", fresh, cases),
		now.withCases("shared", shared, cases),
	)
	reportRatio(b, "programs", "before", rates[1]/rates[0])
	reportRatio(b, "fresh", "before", rates[3]/rates[2])
	reportRatio(b, "shared", "before", rates[4]/rates[2])
}
