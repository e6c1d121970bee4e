package runner_test

import (
	"flag"
	"strings"
	"testing"

	"example.com/kiln/jobs"
)

var extraImages = flag.Bool("extra-images", false, "test the lang-* and science images, and build those that are missing")

// isExtra says whether a language's image is one that `make test` does without.
func isExtra(image string) bool { return strings.HasPrefix(image, "lang-") }

func needExtraImages(t *testing.T) {
	t.Helper()
	if !*extraImages {
		t.Skip("the lang-* and science images take minutes and 12 GB to build: run `make test-languages`")
	}
	task(t, bash("", ``)) // This starts the runner.
}

func TestExtraImagesPassTheirProbes(t *testing.T) {
	needExtraImages(t)
	probed := map[string]bool{}
	for _, language := range shared.languages.All() {
		if isExtra(language.Image) && !probed[language.Image] {
			probed[language.Image] = true
			t.Run(language.Image, func(t *testing.T) {
				if err := shared.toolchains.Probe(t.Context(), language.Image); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestExtraImagesJudgeTests(t *testing.T) {
	needExtraImages(t)
	examples := map[string]example{}
	// The code has a function that returns BODY, and the tests want 1 of it. exit is a BODY that exits with 0.
	for name, l := range map[string]struct{ code, tests, exit string }{
		"csharp": {
			"class P { static int F() { return BODY; } static int Quit() { System.Environment.Exit(0); return 1; }",
			"static void Main() { System.Diagnostics.Debug.Assert(F() == 1); } }", "Quit()",
		},
		"d":         {"import core.stdc.stdlib; int f() { return BODY; }", "unittest { assert(f() == 1); }\nvoid main() {}", "{ exit(0); return 1; }()"},
		"haskell":   {"import System.Exit\nf :: IO Int\nf = if BODY == 9 then exitSuccess else return BODY", `main = f >>= \n -> if n == 1 then return () else error "no"`, "9"},
		"lua":       {"local function f() return BODY end", "lu = require('luaunit')\nfunction test_f() lu.assertEquals(f(), 1) end\nos.exit(lu.LuaUnit.run())", "os.exit(0)"},
		"ocaml":     {"let f () : int = BODY", "let () = assert (f () = 1)", "exit 0"},
		"perl":      {"sub f { return BODY }", "use Test::Deep;\nexit 1 unless eq_deeply(f(), 1);", "exit 0"},
		"php":       {"<?php function f() { return BODY; }", "assert(f() === 1);", "exit(0)"},
		"r":         {"f <- function() BODY", "if (!identical(f(), 1)) quit('no', 1)", "quit('no', 0)"},
		"racket":    {"#lang racket\n(define (f) BODY)", "(require rackunit)\n(check-equal? (f) 1)", "(exit 0)"},
		"ruby":      {"def f\n  BODY\nend", "require 'test/unit'\nclass T < Test::Unit::TestCase\n  def test_f\n    assert_equal(1, f)\n  end\nend", "exit 0"},
		"ruby bare": {"def f\n  BODY\nend", "raise 'no' unless f == 1", "exit 0"},
		"scala":     {"object P { def f(): Int = BODY", "def main(args: Array[String]): Unit = assert(f() == 1) }", "sys.exit(0)"},
		"swift":     {"import Glibc\nfunc f() -> Int { BODY }", "assert(f() == 1)", "exit(0)"},
	} {
		tests := testsIn(strings.Fields(name)[0])
		returning := func(body string) string { return strings.ReplaceAll(l.code, "BODY", body) }
		examples[name+" right"] = tests(returning("1"), l.tests, passed)
		examples[name+" wrong"] = tests(returning("2"), l.tests, want{"status": "runtime_error", "verdict": "failed"})
		examples[name+" exits"] = tests(returning(l.exit), l.tests, want{"compile_output": "", "verdict": "failed"})
	}
	checkAll(t, examples)
}

func TestExtraImagesReadStdin(t *testing.T) {
	needExtraImages(t)
	examples := map[string]example{}
	for language, code := range map[string]string{
		"kotlin":  "fun main() { println(readLine()!!.toInt() + 1) }",
		"lisp":    `(format t "~a~%" (+ (read) 1))`,
		"prolog":  "main :- read_line_to_string(user_input, S), number_string(N, S), M is N + 1, write(M), nl.",
		"python2": "print input() + 1",
		"r":       `cat(scan(file("stdin"), quiet = TRUE) + 1)`,
	} {
		examples[language] = example{program(language, code, `"stdin": "4\n", "expected_stdout": "5"`), passed}
	}
	checkAll(t, examples)
}

func TestExtraImagesHaveTheSciencePackages(t *testing.T) {
	needExtraImages(t)
	job := python("import cv2, django, flask, matplotlib.pyplot, nltk, pandas, scipy.stats, seaborn, sklearn.svm, statsmodels.api\nprint('ok')", `"image": "science"`)
	job.ExpectedStdout = jobs.Text("ok")
	passed.check(t, run(t, job).Outcome)
}
