package runner_test

import (
	"context"
	"strings"
	"testing"

	"example.com/kiln/jobs"
)

// judgeIn returns a checker or an interactor.
func judgeIn(language string, protocol jobs.Protocol, code string) *jobs.Checker {
	return &jobs.Checker{Language: language, Protocol: protocol, Code: *jobs.Text(code)}
}

func rejectedWith(message string) want {
	return want{"status": "ok", "verdict": "failed", "message": has(message)}
}

func judgeFailedWith(message string) want {
	return want{"status": "checker_error", "verdict": nil, "score": nil, "message": has(message)}
}

// checkedBy returns a job whose input, expected output and actual output are "in", "want" and "got".
func checkedBy(checker *jobs.Checker) jobs.Job {
	job := bash("echo got", `"stdin": "in", "expected_stdout": "want"`)
	job.Checker = checker
	return job
}

func TestCheckerProtocols(t *testing.T) {
	testlib := func(code string) jobs.Job { return checkedBy(judgeIn("bash", jobs.ProtocolTestlib, code)) }
	kattis := func(code string) jobs.Job { return checkedBy(judgeIn("bash", jobs.ProtocolKattis, code)) }
	cases := bash("cat", `"cases": [{"stdin": "a"}, {"stdin": "b"}, {"stdin": "c"}]`)
	cases.Checker = judgeIn("python", jobs.ProtocolKattis,
		"import sys\nanswer = input()\nif answer == 'a': open(sys.argv[3] + 'judgemessage.txt', 'a').write('not a')\nsys.exit(42 if answer == 'c' else 43)")
	checkAll(t, map[string]example{
		"kiln's order":          {checkedBy(judgeIn("bash", "", `[[ "$(<$1) $(<$2) $(<$3)" == "in want got" ]]`)), passed},
		"testlib's order":       {testlib(`[[ "$(<$1) $(<$2) $(<$3)" == "in got want" ]]`), passed},
		"testlib wrong answer":  {testlib("echo wrong answer >&2; exit 1"), rejectedWith("wrong answer")},
		"testlib wrong format":  {testlib("echo wrong format >&2; exit 2"), rejectedWith("wrong format")},
		"testlib some points":   {testlib("echo points 0.5 >&2; exit 7"), rejectedWith("points 0.5")},
		"testlib's own failure": {testlib("echo FAIL no answer >&2; exit 3"), judgeFailedWith("FAIL no answer")},
		"kattis's order":        {kattis(`[[ "$(<$1) $(<$2) $(cat)" == "in want got" && -d $3 ]] && exit 42`), passed},
		"kattis wrong answer":   {kattis(`echo too low >$3/judgemessage.txt; exit 43`), rejectedWith("too low")},
		"kattis exits with 0":   {kattis("true"), judgeFailedWith("accepts with 42")},
		"kattis exits with 1":   {kattis("false"), judgeFailedWith("code 1")},
		"kattis with cases": {cases, want{
			"cases.0.message": has("not a"), "cases.1.message": "The checker rejected the output.", "cases.2.verdict": "passed",
		}},
	})
}

// Admission cannot see code that is in a blob.
func TestATestlibCheckerInABlobIsRefusedUnderKilnsProtocol(t *testing.T) {
	code := []byte("#include \"testlib.h\"\nint main() {}")
	inBlob := task(t, checkedBy(&jobs.Checker{Language: "cpp", Code: jobs.Content{Blob: jobs.Digest(code)}}))
	inBlob.Blob = func(context.Context, string) ([]byte, error) { return code, nil }
	judgeFailedWith(`must be "testlib"`).check(t, runTask(t, inBlob).Outcome)
}

func TestACheckerHasItsOwnFilesImageAndLimits(t *testing.T) {
	checker := func(code string, change func(*jobs.Checker)) jobs.Job {
		job := checkedBy(judgeIn("bash", "", code))
		job.Code, job.Files = jobs.Text("test ! -e lib/rules"), map[string]jobs.Content{"own": {}}
		change(job.Checker)
		return job
	}
	checkAll(t, map[string]example{
		"files": {checker("test ! -e own && . lib/rules", func(c *jobs.Checker) { c.Files = map[string]jobs.Content{"lib/rules": *jobs.Text("true")} }), passed},
		"args":  {checker(`[[ $4 == strict ]]`, func(c *jobs.Checker) { c.Args = []string{"strict"} }), passed},
		"image": {checker("command -v node", func(c *jobs.Checker) { c.Image = "node" }), passed},
		"time":  {checker("sleep 100", func(c *jobs.Checker) { c.Limits.WallSeconds = 0.2 }), judgeFailedWith("0.2 s")},
		// The stack is half of the memory.
		"memory": {checker(`[[ $(ulimit -s) == 32768 ]]`, func(c *jobs.Checker) { c.Limits.MemoryMB = 64 }), passed},
	})
}

func TestACheckerIsCompiledOnceForEachTenant(t *testing.T) {
	// Every run of this compiler makes a checker with another message.
	const compiler = `echo "echo $(</proc/sys/kernel/random/uuid); false" >program.sh`
	message := func(tenant, batch, header string) string {
		checker := judgeIn("staged", "", compiler)
		checker.Files = map[string]jobs.Content{"header": *jobs.Text(header)}
		checked := task(t, checkedBy(checker))
		checked.Tenant, checked.Batch = tenant, batch
		outcome := runTask(t, checked).Outcome
		rejectedWith("It said").check(t, outcome)
		return outcome.Message
	}
	first := message("a", "", "1")
	if message("a", "", "1") != first || message("a", "batch", "1") != first {
		t.Error("the same checker was compiled again")
	}
	if message("b", "", "1") == first || message("a", "", "2") == first {
		t.Error("a checker was shared with another tenant, or in spite of other files")
	}
}

func TestInteractors(t *testing.T) {
	// The interactor asks for the double of its input, and then for the double of that.
	const asks = `n=$(<$1); for _ in 1 2; do echo $n; read -r got; ((n *= 2)); [[ $got == "$n" ]] || { echo "not $n" >&2; exit 1; }; done`
	const doubles = "for _ in 1, 2: print(int(input()) * 2, flush=True)"
	talks := func(code, more string, protocol jobs.Protocol, interactor string) jobs.Job {
		job := python(code, more)
		job.Stdin, job.Interactor = jobs.Text("3"), judgeIn("bash", protocol, interactor)
		return job
	}
	thenChecked := func(checker string) jobs.Job {
		job := talks("print(input())", `"expected_stdout": "want"`, jobs.ProtocolTestlib, `cat $3; echo; read -r got; echo "heard $got" >$2`)
		job.Checker = judgeIn("bash", jobs.ProtocolTestlib, checker)
		return job
	}
	const inASecond = `"limits": {"wall_seconds": 1}`
	checkAll(t, map[string]example{
		"accepts":             {talks(doubles, ``, "", asks), want{"status": "ok", "verdict": "passed", "stdout": "6\n12\n", "exit_code": 0}},
		"rejects":             {talks("print(7, flush=True)", ``, "", asks), rejectedWith("not 6")},
		"rejects and stops":   {talks("import time; print(7, flush=True); time.sleep(200)", ``, "", asks), rejectedWith("not 6")},
		"rejects and is read": {talks("print(7, flush=True)\nwhile True: input()", ``, "", asks), rejectedWith("not 6")},
		"program says none":   {talks("", ``, "", asks), rejectedWith("not 6")},
		"program crashes":     {talks("input(); 1 / 0", ``, "", asks), want{"status": "runtime_error", "verdict": "failed", "stderr": has("ZeroDivisionError")}},
		"program fails late":  {talks(doubles+"\ninput()", ``, "", asks), want{"status": "runtime_error", "verdict": "failed", "stderr": has("EOFError")}},
		"program floods":      {talks("while True: print('x' * 999)", `"limits": {"output_bytes": 100000}`, "", "cat >/dev/null"), want{"status": "output_limit", "verdict": "failed"}},
		"both wait forever":   {talks("input()", inASecond, "", "read -r"), want{"status": "timeout", "verdict": "failed"}},
		"input is hidden":     {talks("import os, sys; print(len(sys.stdin.read()), os.path.exists('/tmp/input'))", ``, "", "true"), want{"stdout": "0 False\n"}},
		"much both ways": {
			talks("import sys; sys.stdout.write(sys.stdin.read(3_000_000))", ``, "", `head -c 3000000 /dev/zero; [[ $(wc -c) == 3000000 ]]`), passed,
		},
		"interactor fails":    {talks(doubles, ``, "", "echo no data >&2; exit 3"), judgeFailedWith("no data")},
		"interactor is wrong": {talks(doubles, ``, "", "if then"), judgeFailedWith("syntax error")},
		"interactor is shot":  {talks(doubles, ``, "", "kill -9 $$"), judgeFailedWith("SIGKILL")},
		"kattis accepts":      {talks(doubles, ``, jobs.ProtocolKattis, asks+"; exit 42"), passed},
		"kattis rejects":      {talks(doubles, ``, jobs.ProtocolKattis, "echo too slow >$3/judgemessage.txt; exit 43"), rejectedWith("too slow")},
		"checker accepts":     {thenChecked(`[[ $(<$2) == "heard want" ]]`), passed},
		"checker rejects":     {thenChecked(`cat $2; false`), rejectedWith("heard want")},
		"cases": {
			talks(strings.Replace(doubles, "* 2", "% 10 * 2", 1), `"cases": [{"stdin": "1"}, {"stdin": "11"}, {"stdin": "2"}]`, "", asks),
			want{"verdict": "failed", "cases_passed": 2, "cases.1.message": has("not 22")},
		},
	})
}

func TestGroupsGiveAScore(t *testing.T) {
	const groups = `"groups": [{"name": "a", "weight": 30}, {"name": "b", "weight": 50}, {"name": "c", "weight": 20, "per_case": true}, {"name": "d"}],
		"cases": [{"group": "a", "stdin": "1", "expected_stdout": "1"},
			{"group": "b", "stdin": "1", "expected_stdout": "1"}, {"group": "b", "stdin": "1", "expected_stdout": "2"},
			{"group": "c", "stdin": "1", "expected_stdout": "1"}, {"group": "c", "stdin": "1", "expected_stdout": "2"},
			{"group": "d", "stdin": "1", "expected_stdout": "1"}, {"stdin": "1", "expected_stdout": "1"}]`
	broken := bash("cat", groups)
	broken.Checker = judgeIn("bash", "", "exit 3")
	checkAll(t, map[string]example{
		"some pass": {bash("cat", groups), want{
			"verdict": "failed", "score": 41, "groups.1.score": 0, "groups.1.cases_passed": 1, "groups.1.cases_total": 2, "groups.2.score": 10,
		}},
		"fail_fast":      {bash("cat", groups+`, "fail_fast": true`), want{"score": 30}},
		"compile error":  {program("staged", "false", groups), want{"status": "compile_error", "score": 0}},
		"broken checker": {broken, judgeFailedWith("code 3")},
		"no groups":      {bash("cat", `"cases": [{"expected_stdout": ""}]`), want{"verdict": "passed", "score": nil, "groups": nil}},
	})
}

func TestLooserComparisons(t *testing.T) {
	returns := func(value string) jobs.Job {
		return python("def f(): return "+value, `"entry_point": "f", "cases": [{"call": [], "expected": [false], "also_expected": [false, null]}]`)
	}
	checkAll(t, map[string]example{
		"ignore_case":    {bash("echo YES", `"expected_stdout": "Yes", "ignore_case": true`), passed},
		"case counts":    {bash("echo YES", `"expected_stdout": "Yes"`), rejectedWith("YES")},
		"line_sets":      {bash("echo c; echo b a", `"expected_stdout": "a b\nc", "compare": "line_sets"`), passed},
		"tolerance_kind": {bash("echo 100.5", `"expected_stdout": "100", "tolerance": 0.1, "tolerance_kind": "absolute"`), rejectedWith("100.5")},
		"expected":       {returns("[False]"), passed},
		"also_expected":  {returns("False"), passed},
		"also null":      {returns("None"), passed},
		"not expected":   {returns("True"), rejectedWith("Expected [false]")},
	})
}
