package runner_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/worker/runner"
)

func TestTimeLimits(t *testing.T) {
	t.Parallel()
	hang := advance(pastWallLimit) + "; sleep 1000"
	slowChecker := bash("cat", echoCases+`, "limits": {"total_seconds": 30}`)
	slowChecker.Checker = &jobs.Checker{Language: "bash", Code: *jobs.Text(advance(31))}

	for name, example := range map[string]example{
		"output before the wall limit is kept": {
			bash("echo so far; "+hang, ``),
			want{"status": "timeout", "stdout": "so far\n", "message": has("wall_seconds")},
		},
		"a case that times out costs only itself": {
			inCaseTwo(fmt.Sprintf("os.system(%q); signal.pause()", advance(pastWallLimit)), `, "limits": {"total_seconds": 1000}`),
			onlyCaseTwoFails(want{"status": "timeout", "message": has("wall_seconds")}),
		},
		"a report does not excuse a timeout": {
			bash(`echo "<testsuite><testcase name='a'/></testsuite>" >r.xml; `+hang, `"junit": "r.xml", "must_pass": ["a"]`),
			want{"status": "timeout", "verdict": "failed", "report.passed": 1},
		},
		"a checker that uses up total_seconds is to blame": {
			slowChecker,
			want{"status": "checker_error", "message": has("total_seconds")},
		},
		"set-up and compiling are no part of total_seconds": {
			program("staged", advance(400)+"; touch program.sh", `"setup": {"commands": [["sh", "-c", "`+advance(400)+`"]]}, "limits": {"total_seconds": 300}`),
			want{"status": "ok", "usage.setup_ms": 400_000},
		},
		"a compiler that is kept waiting has time to spare": {
			program("staged", advance(300)+"; touch program.sh", `"limits": {"compile_seconds": 100}`),
			want{"status": "ok", "compile_output": "[advance 300]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inVirtualTime(t, func(t *testing.T, r *runner.Runner) {
				example.want.check(t, runOn(t, r, task(t, example.job)).Outcome)
			})
		})
	}
}

func TestReadingBlobsCountsAgainstTotalSecondsButAnOutageDoesNot(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cases        int
		totalSeconds jobs.Amount
		eachRead     time.Duration
		want         want
	}{
		"slow reads": {1000, 3, time.Second, want{"status": "timeout", "message": has("total_seconds"), "cases.3": nil}},
		"an outage":  {2, 300, time.Hour, want{"status": "ok", "cases_passed": 2}},
	} {
		t.Run(name, func(t *testing.T) {
			job := bash("", ``)
			job.Cases, job.Limits.TotalSeconds = &jobs.Cases{}, c.totalSeconds
			for i := range c.cases {
				job.Cases.List = append(job.Cases.List, jobs.Case{Stdin: &jobs.Content{Blob: jobs.Digest(fmt.Append(nil, i))}})
			}
			inVirtualTime(t, func(t *testing.T, r *runner.Runner) {
				slow := task(t, job)
				slow.Blob = func(context.Context, string) ([]byte, error) {
					time.Sleep(c.eachRead)
					return nil, nil
				}
				c.want.check(t, runOn(t, r, slow).Outcome)
			})
		})
	}
}

func TestOutputBeforeTheMemoryLimitIsKept(t *testing.T) {
	t.Parallel()
	// Passing the limit kills the whole sandbox, so the program first waits until its output has reached the host.
	arrived := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-arrived:
		case <-r.Context().Done():
		}
	}))
	defer server.Close()
	code := fmt.Sprintf("import urllib.request; print('so far', flush=True); urllib.request.urlopen(%q); x = b'x' * (300 << 20)", server.URL)
	hungry := task(t, python(code, `"limits": {"memory_mb": 64}, "network": {"allow": ["`+server.Listener.Addr().String()+`"]}`))
	noteArrival := sync.OnceFunc(func() { close(arrived) })
	hungry.Follow = func(sandbox.Stream, []byte) { noteArrival() }
	want{"status": "memory_limit", "stdout": "so far\n"}.check(t, runTask(t, hungry).Outcome)
}
