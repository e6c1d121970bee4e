package bench

import (
	"testing"

	"example.com/kiln/jobs"
)

// withCases is the way that runs all the cases in one job.
func (s service) withCases(name string, job jobs.Job, cases []jobs.Case) way {
	job.Cases = &jobs.Cases{List: cases[:2]}
	for range warmUp {
		s.run(job)
	}
	job.Cases = &jobs.Cases{List: cases}
	return way{name, len(cases), func() int { return len(cases) * s.run(job) }}
}

// One job's cases run one after another, and so do the bare starts.
func BenchmarkPythonCases(b *testing.B) {
	cases, base, kiln, container := squares(200), unpackBase(b), startService(b), startService(b, "--backend", "container")
	fresh := jobs.Job{Language: "python", Code: jobs.Text(pythonSquare)}
	shared := fresh
	shared.CaseProcess = jobs.CaseProcessShared
	rates := race(b,
		kiln.withCases("fresh", fresh, cases),
		kiln.withCases("shared", shared, cases),
		way{"bare-starts", len(cases), func() (right int) {
			for _, c := range cases {
				if output, _ := base.bare(pythonSquare, string(c.Stdin.Data)).Output(); string(output) == string(c.ExpectedStdout.Data) {
					right++
				}
			}
			return right
		}},
		container.withCases("container-fresh", fresh, cases),
		container.withCases("container-shared", shared, cases),
	)
	reportRatio(b, "fresh", "bare", rates[0]/rates[2])
	reportRatio(b, "shared", "fresh", rates[1]/rates[0])
}

func BenchmarkJavaScriptCases(b *testing.B) {
	cases, kiln := squares(50), startService(b)
	fresh := jobs.Job{Language: "javascript", Code: jobs.Text("console.log(require('fs').readFileSync(0, 'utf8') ** 2)")}
	shared := fresh
	shared.CaseProcess = jobs.CaseProcessShared
	rates := race(b, kiln.withCases("fresh", fresh, cases), kiln.withCases("shared", shared, cases))
	reportRatio(b, "shared", "fresh", rates[1]/rates[0])
}

// The separate jobs use every slot, and the one job only one.
func BenchmarkCppCases(b *testing.B) {
	cases, kiln := squares(200), startService(b)
	var same, different []jobs.Job
	for _, c := range cases[:40] {
		job := jobs.Job{Language: "cpp", Code: jobs.Text(cppSquare), Stdin: c.Stdin, ExpectedStdout: c.ExpectedStdout}
		same = append(same, job)
		job.Code = jobs.Text(cppSquare + "// " + string(c.Stdin.Data))
		different = append(different, job)
	}
	different = different[:10]
	kiln.run(different[:warmUp]...)
	rates := race(b,
		way{"cases", len(cases), func() int {
			return len(cases) * kiln.run(jobs.Job{Language: "cpp", Code: jobs.Text(cppSquare), Cases: &jobs.Cases{List: cases}})
		}},
		way{"same-source", len(same), func() int { return kiln.run(same...) }},
		way{"different-sources", len(different), func() int { return kiln.run(different...) }},
	)
	reportRatio(b, "cases", "different", rates[0]/rates[2])
	reportRatio(b, "same", "different", rates[1]/rates[2])
}
