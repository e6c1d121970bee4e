package runner_test

import (
	"testing"

	"example.com/kiln/jobs"
)

func TestABrokenCheckerIsToldFromAWrongAnswer(t *testing.T) {
	// The job prints answer, and 5 is expected.
	checks := func(language, code, answer string, w want) example {
		job := bash("cat", `"expected_stdout": "5"`)
		job.Stdin, job.Checker = jobs.Text(answer), &jobs.Checker{Language: language, Code: *jobs.Text(code)}
		return example{job, w}
	}
	broken := func(language, code, cause string) example {
		return checks(language, code, "5", want{"status": "checker_error", "verdict": nil, "message": has(cause)})
	}
	wrong := func(language, code, answer string) example {
		return checks(language, code, answer, want{"status": "ok", "verdict": "failed"})
	}
	nothingExpected := func(e example) example {
		e.job.ExpectedStdout = nil
		return e
	}
	const py, js = "import sys\na = open(sys.argv[3]).read()\n", "const a = require('fs').readFileSync(process.argv[4], 'utf8');\n"
	checkAll(t, map[string]example{
		"python syntax":          nothingExpected(broken("python", "def f(:", "SyntaxError")),
		"python indentation":     broken("python", "if 1:\npass", "IndentationError"),
		"python import":          broken("python", py+"import absent", "absent"),
		"python forgot import":   nothingExpected(broken("python", py+"math.pi", "NameError")),
		"python name":            broken("python", py+"b", "NameError"),
		"python arguments":       broken("python", "import sys\na, b = sys.argv[1:]", "unpack"),
		"python assert":          wrong("python", "assert False", "5"),
		"python int":             wrong("python", py+"int(a)", "abc"),
		"python index":           wrong("python", py+"a.split()[1]", "6"),
		"python eval":            nothingExpected(wrong("python", py+"eval(a)", "(")),
		"python unset":           nothingExpected(wrong("python", py+"for last in a: pass\nlast", "")),
		"python forged":          wrong("python", py+"sys.exit(0 if a == '5' else a)", "ModuleNotFoundError: No module named 'a'"),
		"python bug if wrong":    wrong("python", py+"if a != '5': prnt('no')", "6"),
		"python aborts if wrong": wrong("python", py+"import os\nif a != '5': os.abort()", "6"),
		"python always aborts":   broken("python", "import os; os.abort()", "SIGABRT"),
		"python other code":      checks("python", py+"sys.exit(0 if a == '5' else 3)", "6", want{"status": "checker_error"}),

		"javascript syntax":  broken("javascript", "let = = 1", "SyntaxError"),
		"javascript require": broken("javascript", "require('absent')", "absent"),
		"javascript import":  broken("javascript", "import 'absent'", "absent"),
		"javascript export":  broken("javascript", "import {absent} from 'fs'", "absent"),
		"javascript JSON":    nothingExpected(wrong("javascript", js+"JSON.parse(a)", "{")),
		"javascript assert":  wrong("javascript", js+"require('assert').equal(a, '6')", "5"),
		"typescript import":  broken("typescript", "import {f} from 'absent'; f()", "absent"),

		"bash syntax":  broken("bash", "if then", "syntax error"),
		"bash command": broken("bash", "absent $3 || exit 1", "absent"),
		"bash source":  broken("bash", "set -e; . ./absent.sh", "absent.sh"),
		"bash differs": wrong("bash", "cmp $2 $3", "6"),
		"bash number":  wrong("bash", `[ "$(cat $3)" -eq 5 ]`, "abc"),

		"java class": broken("java", `class Main { public static void main(String[] a) throws Exception { Class.forName("Absent"); } }`, "Absent"),
		"java int":   wrong("java", `class Main { public static void main(String[] a) throws Exception { new java.util.Scanner(new java.io.File(a[2])).nextInt(); } }`, "abc"),
	})
}
