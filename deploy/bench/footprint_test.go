package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

var enduranceJobs = flag.Int("endurance-jobs", 20_000, "how many jobs BenchmarkEndurance runs")

// familyCPU sums the time that the threads of a process and all its descendants have run.
func familyCPU(pid string) (total time.Duration) {
	threads, _ := filepath.Glob("/proc/" + pid + "/task/*")
	for _, thread := range threads {
		var nanoseconds int64
		schedule, _ := os.ReadFile(thread + "/schedstat")
		_, _ = fmt.Sscan(string(schedule), &nanoseconds)
		total += time.Duration(nanoseconds)
		children, _ := os.ReadFile(thread + "/children")
		for child := range strings.FieldsSeq(string(children)) {
			total += familyCPU(child)
		}
	}
	return total
}

// megabytes reads a size from a process's status.
func megabytes(pid int, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	kilobytes, _ := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	return kilobytes / 1024
}

// BenchmarkIdleCPU measures kiln, Postgres, Redis and the spare sandboxes together.
func BenchmarkIdleCPU(b *testing.B) {
	const period = 20 * time.Second
	kiln := startService(b)
	kiln.runPrograms(shortPrograms(b)[:2*warmUp])
	time.Sleep(5 * time.Second)
	pid := strconv.Itoa(kiln.Pid())
	before := familyCPU(pid)
	time.Sleep(period)
	used := familyCPU(pid) - before
	if used <= 0 {
		b.Fatal("the kernel keeps no schedstat, or a process ended meanwhile")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*used.Seconds()/period.Seconds(), "%-of-a-core")
}

// BenchmarkEndurance follows the resident memory of one worker, without its sandboxes.
func BenchmarkEndurance(b *testing.B) {
	programs, kiln := shortPrograms(b), startService(b, "--slots", "0")
	worker := kiln.Command("worker", "--slots", strconv.Itoa(*parallel)).Start(b)
	worker.AwaitLog("ready")
	var sizes []float64
	for done := 0; done < *enduranceJobs; done += len(programs) {
		if passed := kiln.runPrograms(programs); passed != len(programs) {
			b.Fatalf("only %d of %d passed", passed, len(programs))
		}
		sizes = append(sizes, megabytes(worker.Pid(), "VmRSS"))
	}
	tenth := max(len(sizes)/10, 1)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(quantile(sizes[:tenth], 0.5), "first-tenth-MB")
	b.ReportMetric(quantile(sizes[len(sizes)-tenth:], 0.5), "last-tenth-MB")
	b.ReportMetric(megabytes(worker.Pid(), "VmHWM"), "peak-MB")
}
