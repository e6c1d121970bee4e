package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/gvisor"
)

// realWork does what an agent's tools do, and prints each row's name and microseconds.
const realWork = `set -e; cd /work; export HOME=/work PATH=/usr/bin:/bin LANG=C.UTF-8
row() { local began=${EPOCHREALTIME/./}; eval "$2" >/work/log; echo "$1 $((${EPOCHREALTIME/./} - began))"; }
mkdir tests; for f in $(seq 20); do for n in $(seq 25); do echo "def test_$n(): assert $n + 1 > $n"; done >tests/test_$f.py; done
row pytest 'python3 -m pytest -q tests'
row cp 'cp -r /usr/lib/python3.* tree'
row git 'git -C tree init -q; git -C tree add .; git -C tree -c user.name=a -c user.email=a@example.com commit -qm all'
row grep 'grep -r import /usr/lib/python3*'
row venv 'python3 -m venv venv'
row pipelines 'for i in $(seq 100); do echo $i | sort | wc -l; done'
row prints 'python3 -u -c "for i in range(20000): print(i)"'
`

// BenchmarkRealWork compares the time of each row in kiln with its time under runsc with no limits and no flags of kiln's.
func BenchmarkRealWork(b *testing.B) {
	base, kiln := unpackBase(b), startService(b)
	runsc, err := gvisor.FindRunsc("")
	if err != nil {
		b.Fatal(err)
	}
	compareRows(b,
		realWorkWay{"runsc", func() string {
			stock := exec.CommandContext(b.Context(), runsc, "--root="+b.TempDir(), "--network=none", "--ignore-cgroups", "do", "--root="+base.dir, "--cwd=/", "/bin/bash", "-c", realWork)
			output, err := stock.CombinedOutput()
			if err != nil {
				b.Fatalf("%v: %s", err, output)
			}
			return string(output)
		}},
		kiln.doRealWork("1cpu", 1),
		kiln.doRealWork("2cpus", 2),
	)
}

// BenchmarkRealWorkInAContainer compares the container backend with no isolation at all. Both keep their files in memory.
func BenchmarkRealWorkInAContainer(b *testing.B) {
	base, kiln := unpackBase(b), startService(b, "--backend", "container")
	compareRows(b,
		realWorkWay{"bare", func() string {
			const enter = `mount --rbind /dev "$1/dev"; mount -t tmpfs none "$1/work"; mount -t tmpfs none "$1/tmp"
				exec env -i PATH=/usr/sbin:/usr/bin chroot "$1" bash -c "$2"`
			output, err := exec.CommandContext(b.Context(), "unshare", "--mount", "sh", "-ec", enter, "sh", base.dir, realWork).CombinedOutput()
			if err != nil {
				b.Fatalf("%v: %s", err, output)
			}
			return string(output)
		}},
		kiln.doRealWork("1cpu", 1),
		kiln.doRealWork("2cpus", 2),
	)
}

// realWorkWay runs realWork and returns its output.
type realWorkWay struct {
	name string
	run  func() string
}

func (s service) doRealWork(name string, cpus jobs.Amount) realWorkWay {
	return realWorkWay{name, func() string {
		result, err := s.Client.Run(s.b.Context(), jobs.Job{Command: []string{"bash", "-c", realWork}, Limits: jobs.Limits{CPUs: cpus, WallSeconds: 300}})
		if err != nil || result.Status != jobs.StatusOK {
			s.b.Fatalf("%v: %s %s", err, result.Message, result.Stderr)
		}
		return result.Stdout
	}}
}

// compareRows reports the first way's time for each row, and the others' over it.
func compareRows(b *testing.B, ways ...realWorkWay) {
	first := ways[0].name
	times := map[[2]string][]float64{} // By way and row.
	for range *rounds {
		for _, w := range ways {
			var all float64
			for line := range strings.Lines(w.run()) {
				var row string
				var micros float64
				if _, err := fmt.Sscan(line, &row, &micros); err == nil {
					times[[2]string{w.name, row}] = append(times[[2]string{w.name, row}], micros)
					all += micros
				}
			}
			times[[2]string{w.name, "all"}] = append(times[[2]string{w.name, "all"}], all)
		}
	}
	for key, measured := range times {
		way, row := key[0], key[1]
		if way == first {
			b.ReportMetric(quantile(measured, 0.5)/1000, row+"-"+first+"-ms")
		} else {
			reportRatio(b, row+"-"+way, first, quantile(measured, 0.5)/quantile(times[[2]string{first, row}], 0.5))
		}
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkRealWorkOnEveryCore compares the settings for tools with those for snippets when no core is idle.
// A job's form chooses between them: see docs/gvisor.md.
func BenchmarkRealWorkOnEveryCore(b *testing.B) {
	kiln := startService(b)
	as := func(name string, job jobs.Job) way {
		job.Limits.WallSeconds = 300
		return way{name, *parallel, func() int { return kiln.run(slices.Repeat([]jobs.Job{job}, *parallel)...) }}
	}
	const quietly = "(" + realWork + ") >/dev/null; echo $?"
	rates := race(b,
		as("tools", jobs.Job{Command: []string{"bash", "-c", quietly}, ExpectedStdout: jobs.Text("0")}),
		as("snippets", jobs.Job{Language: "bash", Code: jobs.Text(quietly), ExpectedStdout: jobs.Text("0")}),
	)
	reportRatio(b, "tools", "snippets", rates[0]/rates[1])
}
