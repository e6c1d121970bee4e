package runner_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/kiln/jobs"
)

// In each of these jobs something quick must happen within a span of time, which a
// busy host can deny it. So the span starts short, and grows until the job has had enough.
func TestJobsThatRaceAClock(t *testing.T) {
	t.Parallel()
	limit := func(name string, seconds float64) string { return fmt.Sprintf(`"limits": {%q: %g}`, name, seconds) }
	for name, within := range map[string]func(seconds float64) example{
		"output before the wall limit is kept": func(seconds float64) example {
			return example{bash("echo so far; sleep 1000", limit("wall_seconds", seconds)), want{"status": "timeout", "stdout": "so far\n", "message": has("wall_seconds")}}
		},
		"output before the memory limit is kept": func(seconds float64) example {
			code := fmt.Sprintf("import time; print('so far', flush=True); time.sleep(%g); x = b'x' * (300 << 20)", seconds/4)
			return example{python(code, `"limits": {"memory_mb": 64}`), want{"status": "memory_limit", "stdout": "so far\n"}}
		},
		"a case that times out costs only itself": func(seconds float64) example {
			return example{inCaseTwo("signal.pause()", ", "+limit("wall_seconds", seconds)), onlyCaseTwoFails(want{"status": "timeout"})}
		},
		"a report does not excuse a timeout": func(seconds float64) example {
			job := bash(`echo "<testsuite><testcase name='a'/></testsuite>" >r.xml; sleep 1000`, `"junit": "r.xml", "must_pass": ["a"], `+limit("wall_seconds", seconds))
			return example{job, want{"status": "timeout", "verdict": "failed", "report.passed": 1}}
		},
		"a checker that uses up total_seconds is to blame": func(seconds float64) example {
			job := bash("cat", echoCases+", "+limit("total_seconds", seconds))
			job.Checker = &jobs.Checker{Language: "bash", Code: *jobs.Text(fmt.Sprint("sleep ", seconds))}
			return example{job, want{"status": "checker_error", "message": has("total_seconds")}}
		},
		"set-up and compiling are no part of total_seconds": func(seconds float64) example {
			wait := fmt.Sprint("sleep ", 1.1*seconds+2)
			job := program("staged", wait+"; touch program.sh", `"setup": {"commands": [["sh", "-c", "`+wait+`"]]}, `+limit("total_seconds", seconds))
			return example{job, want{"status": "ok"}}
		},
		"a compiler that is kept waiting has time to spare": func(seconds float64) example {
			return example{program("staged", fmt.Sprintf("sleep %g; touch program.sh", 1.1*seconds), limit("compile_seconds", seconds)), want{"status": "ok"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var faults []string
			for _, seconds := range []float64{0.5, 2, 8, 24} {
				example := within(seconds)
				if faults = example.want.faults(t, run(t, example.job).Outcome); faults == nil {
					return
				}
			}
			t.Error(strings.Join(faults, "\n"))
		})
	}
}
