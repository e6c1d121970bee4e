package runner_test

import (
	"strconv"
	"testing"
)

func TestTestsThatRunOutOfTimeKeepTheirReport(t *testing.T) {
	const (
		report = `<testsuite><testcase name='a'/></testsuite>`
		short  = `"junit": "r.xml", "limits": {"wall_seconds": 2, "total_seconds": 2}`
		// The tests use up their CPU time only once they spin, however slowly they start.
		spinning = `"junit": "r.xml", "limits": {"cpu_seconds": 8}, "files": {"test_it.py": `
	)
	tests := "def test_good(): pass\ndef test_bad(): assert 1 == 2\ndef test_hangs():\n    def unused(): pass\n    while True: pass\n"
	checkAll(t, map[string]example{
		"pytest": {bash("pytest --junitxml=r.xml", spinning+strconv.Quote(tests)+`}, "must_pass": ["test_it.py::test_good"]`), want{
			"status": "timeout", "verdict": "failed", "report.passed": 1, "report.failed": 1, "report.tests.2": nil,
			"message": has(`interrupted in "test_hangs", at "/work/test_it.py:5". The report ends with "test_it::test_bad"`),
		}},
		"its wrapper exits first": {
			bash(`trap 'exit 0' INT; perl -e '$SIG{INT} = sub { sleep 1; open F, ">r.xml"; print F "`+"<testsuite><testcase name=\\\"a\\\"/></testsuite>"+`"; exit }; sleep 999' & wait`, short),
			want{"status": "timeout", "verdict": "failed", "report.passed": 1},
		},
		"it ignores the interrupt": {
			bash(`trap '' INT; echo "`+report+`" >r.xml; sleep 999`, short),
			want{"status": "timeout", "verdict": "failed", "signal": "SIGKILL", "report.passed": 1},
		},
		"no grace without junit": {
			bash(`trap 'echo late' INT; sleep 999`, `"limits": {"wall_seconds": 0.5}`),
			want{"status": "timeout", "signal": "SIGKILL", "stdout": ""},
		},
	})
}
