package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"runtime"
	"testing"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/records"
)

var (
	problemsFile      = flag.String("problems", "", "problems in the HumanEval format, in place of the built-in short programs")
	numpyProblemsFile = flag.String("numpy-problems", "", "problems whose tests import numpy, in place of the built-in ones")
	rounds            = flag.Int("rounds", 3, "how many times each way is measured; the median counts")
	parallel          = flag.Int("parallel", runtime.NumCPU(), "how many programs run at a time, every way")
)

// program is Python code with the tests that it should pass.
type program struct{ code, tests string }

func (p program) source() string { return p.code + "\n" + p.tests + "\n" }

func (p program) job() jobs.Job {
	return jobs.Job{Language: "python", Code: jobs.Text(p.code), Tests: jobs.Text(p.tests)}
}

// shortPrograms are of the kind that a model writes for a benchmark: a few imports, a function, some asserts.
func shortPrograms(b *testing.B) []program {
	return load(b, *problemsFile, func(i int) program {
		imports := []string{"from typing import List", "", "import math", "", "import re", "", "from typing import List", "import random"}
		return program{
			code:  imports[i%len(imports)] + "\n\ndef running_max(values):\n    best = []\n    for value in values:\n        best.append(max(best[-1], value) if best else value)\n    return best",
			tests: fmt.Sprintf("for n in range(1, 40):\n    assert running_max([k * %d %% 17 for k in range(n)])[-1] < 17\nassert running_max([]) == []", i),
		}
	})
}

func numpyPrograms(b *testing.B) []program {
	return load(b, *numpyProblemsFile, func(i int) program {
		return program{
			code:  "def mean(values):\n    return sum(values) / len(values)",
			tests: fmt.Sprintf("import numpy as np\nfor n in range(1, 500):\n    values = [k * %d.5 for k in range(n)]\n    assert np.allclose(mean(values), np.mean(values))", i),
		}
	})
}

// load reads the reference solutions of a problems file, or without one makes programs of its own.
func load(b *testing.B, path string, own func(int) program) []program {
	var programs []program
	if path == "" {
		for i := range 160 {
			programs = append(programs, own(i))
		}
		return programs
	}
	file, err := os.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	for record, err := range records.Read(file) {
		var problem map[string]any
		if err == nil {
			err = json.Unmarshal(record.Data, &problem)
		}
		if err != nil {
			b.Fatalf("%s: %v", path, err)
		}
		programs = append(programs, program{
			code:  fmt.Sprint(problem["prompt"], problem["canonical_solution"]),
			tests: fmt.Sprintf("%s\ncheck(%s)", problem["test"], problem["entry_point"]),
		})
	}
	return programs
}

// squares returns small cases for a program that prints the square of its input.
func squares(count int) []jobs.Case {
	cases := make([]jobs.Case, count)
	for i := range cases {
		cases[i] = jobs.Case{Stdin: jobs.Text(fmt.Sprintln(i)), ExpectedStdout: jobs.Text(fmt.Sprintln(i * i))}
	}
	return cases
}

const (
	pythonSquare = "print(int(input()) ** 2)"
	cppSquare    = "#include <bits/stdc++.h>\nint main() { long n; std::cin >> n; std::cout << n * n << '\\n'; }"
)
