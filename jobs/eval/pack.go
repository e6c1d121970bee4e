package eval

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
)

var packLanguages = map[string]string{
	"python": "python", "cpp": "cpp", "c++": "cpp", "go": "go", "java": "java",
	"javascript": "javascript", "js": "javascript", "rust": "rust",
}

// packLanguage reads the language field or else the id, such as CPP/12. It is empty if neither names one.
func packLanguage(id, language string) string {
	prefix, _, _ := strings.Cut(id, "/")
	return packLanguages[strings.ToLower(cmp.Or(language, prefix))]
}

// packSeconds leaves room for a runtime's start.
const packSeconds = 20

// humanEvalPack gives a sample the help that bigcode-evaluation-harness gives it.
func (r *problemRecord) humanEvalPack(p *problem) (tests []byte, err error) {
	p.language, p.prompt, p.entryPoint, p.cpuSeconds = packLanguage(p.id, r.Language), *r.Prompt, r.EntryPoint, packSeconds
	test, prepare := r.Test, func(program string) string { return program }
	switch p.language {
	case "":
		return nil, errors.New(`its language is unknown; give it a language field, or an id such as "CPP/0"`)
	case "python":
		test, err = r.callCheck()
		prepare = func(program string) string { return preparePython(program, test) }
	case "cpp":
		prepare = prepareCPP
	case "java":
		prepare = func(program string) string { return emptyMainClass.ReplaceAllString(program, "") }
	case "rust":
		declaration := *cmp.Or(r.Declaration, r.Prompt)
		prepare = func(program string) string { return prepareRust(program, declaration) }
	case "go":
		test = prepareGo(cmp.Or(r.TestSetup, goTestSetup)+"\n"+test, func(string) bool { return true })
		prepare = func(program string) string {
			return prepareGo(program, func(name string) bool { return strings.Contains(test, name+".") })
		}
	}
	p.job = testsJob(p.language, prepare)
	return []byte(test), err
}

var mentionsNumPy = regexp.MustCompile(`\b(?:np|numpy)\b`)

func preparePython(program, test string) string {
	prelude := "import collections, copy, datetime, functools, hashlib, heapq, itertools, math, re, statistics, string, sys\n" +
		"from typing import *\nfrom collections import *\n"
	// The harness always imports NumPy, which takes longer than most tests.
	if mentionsNumPy.MatchString(program) || mentionsNumPy.MatchString(test) {
		prelude += "import numpy, numpy as np\n"
	}
	return asModule(withPrelude(prelude, program))
}

var (
	cppHeaders = strings.Fields(`algorithm climits cmath cstring deque fstream iostream list map math.h
		numeric queue set sstream stack stdio.h stdlib.h string vector`)
	cppMain        = regexp.MustCompile(`\bint\s+main\s*\(`)
	emptyMainClass = regexp.MustCompile(`public class Main \{\s*\}`)
)

func prepareCPP(program string) string {
	var source strings.Builder
	for _, header := range cppHeaders {
		source.WriteString("#include <" + header + ">\n")
	}
	if strings.Contains(program, "boost") {
		source.WriteString("#include <boost/any.hpp>\n")
	}
	// The tests hold main.
	if main := cppMain.FindStringIndex(program); main != nil {
		program = program[:main[0]]
	}
	return source.String() + "using namespace std;\n" + program
}

// prepareRust adds main and the problem's use lines, where the program has left them out.
func prepareRust(program, declaration string) string {
	var added string
	if !strings.Contains(program, "fn main()") {
		added = "fn main() {}\n"
	}
	for line := range strings.Lines(declaration) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "use ") && !strings.Contains(program, line) {
			added += line + "\n"
		}
	}
	// Items may come in any order, and inner attributes must stay first.
	return program + "\n" + added
}
