package bench

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/kiln/jobs"
)

var idleSandboxes = flag.Int("idle-sandboxes", 200, "how many sandboxes BenchmarkHeldAndIdle opens")

func (s service) open(spec jobs.Job) (id string) {
	spec.IdleSeconds = 600
	opened, err := s.Client.OpenSandbox(s.b.Context(), spec)
	if err != nil {
		s.b.Fatal(err)
	}
	return opened.ID
}

func (s service) step(sandbox string, command ...string) {
	result, err := s.Client.Exec(s.b.Context(), sandbox, jobs.Job{Command: command})
	if err != nil || result.Status != jobs.StatusOK {
		s.b.Fatalf("%q: %v %s %s", command, err, result.Message, result.Stderr)
	}
}

// repeatedly returns a way that calls run, which fails the benchmark if it goes wrong.
func repeatedly(name string, times int, run func()) way {
	return way{name, times, func() int {
		for range times {
			run()
		}
		return times
	}}
}

// BenchmarkHeldStep compares `true` in a held sandbox, through the API, with `docker exec` under runc.
func BenchmarkHeldStep(b *testing.B) {
	base, kiln := unpackBase(b), startService(b)
	host := base.importIntoDocker()
	docker := func(args ...string) {
		base.must(exec.CommandContext(b.Context(), "docker", slices.Concat([]string{"--host", host}, args)...))
	}
	docker("run", "--detach", "--name=held", "--network=none", "--stop-timeout=0", "base", "sleep", "infinity")
	sandbox := kiln.open(jobs.Job{})
	kiln.step(sandbox, "true")
	rates := race(b,
		repeatedly("kiln", 30, func() { kiln.step(sandbox, "true") }),
		repeatedly("docker-exec", 30, func() { docker("exec", "held", "true") }),
	)
	reportRatio(b, "kiln", "docker-exec", rates[0]/rates[1])
}

// BenchmarkHeldAndIdle measures what idle sandboxes cost, and what they leave of a batch's rate.
func BenchmarkHeldAndIdle(b *testing.B) {
	const period = 10 * time.Second
	programs, kiln := shortPrograms(b), startService(b)
	pid := strconv.Itoa(kiln.Pid())
	measure := func(name string) (rate, cores, memoryMB float64) {
		rate = race(b, way{name, len(programs), func() int { return kiln.runPrograms(programs) }})[0]
		time.Sleep(2 * time.Second)
		before := familyCPU(pid)
		time.Sleep(period)
		return rate, (familyCPU(pid) - before).Seconds() / period.Seconds(), familyMegabytes(pid)
	}
	kiln.runPrograms(programs[:warmUp])
	rateAlone, coresAlone, memoryAlone := measure("alone")
	for range *idleSandboxes {
		kiln.step(kiln.open(jobs.Job{}), "true")
	}
	rate, cores, memory := measure("beside-idle")
	reportRatio(b, "beside-idle", "alone", rate/rateAlone)
	b.ReportMetric(100*(cores-coresAlone), "%-of-a-core-for-all")
	b.ReportMetric((memory-memoryAlone)/float64(*idleSandboxes), "MB-each")
}

var proportionalSize = regexp.MustCompile(`(?m)^Pss:\s*(\d+)`)

// familyMegabytes sums the proportional set sizes of a process and all its descendants.
func familyMegabytes(pid string) (total float64) {
	rollup, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	if match := proportionalSize.FindSubmatch(rollup); match != nil {
		kilobytes, _ := strconv.ParseFloat(string(match[1]), 64)
		total = kilobytes / 1024
	}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += familyMegabytes(child)
		}
	}
	return total
}

// BenchmarkHeldSnapshot compares jobs from snapshots with plain ones. The snapshots are of an
// empty disk, of one with 300 MB in 3,000 files, and of that with a process running.
func BenchmarkHeldSnapshot(b *testing.B) {
	const count = 20
	kiln := startService(b)
	sandbox := kiln.open(jobs.Job{Writable: []string{"/"}, Limits: jobs.Limits{DiskMB: 1000}})
	from := func(name, snapshot string) way {
		batch := slices.Repeat([]jobs.Job{{Snapshot: snapshot, Command: []string{"true"}, ExpectedStdout: jobs.Text("")}}, count)
		return way{name, count, func() int { return kiln.run(batch...) }}
	}
	after := func(line string) (snapshotID string) {
		kiln.step(sandbox, "bash", "-c", line)
		snapshot, err := kiln.Client.TakeSnapshot(b.Context(), sandbox, jobs.SnapshotRequest{})
		if err != nil {
			b.Fatal(err)
		}
		return snapshot.ID
	}
	ways := []way{
		from("plain", ""),
		from("empty", after("true")),
		from("300MB", after("head -c 300000000 /dev/urandom | split --bytes=100000 --suffix-length=3")),
		from("300MB-and-process", after("sleep infinity >/dev/null 2>&1 &")),
	}
	rates := race(b, ways...)
	for i, w := range ways[1:] {
		reportRatio(b, w.name+"-time", "plain", rates[0]/rates[i+1])
	}
}
