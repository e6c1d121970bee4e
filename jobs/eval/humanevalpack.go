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

// packSeconds allows for the time that a runtime takes to start.
const packSeconds = 20

// humanEvalPack is a record of HumanEvalPack or HumanEval-X. A sample gets what bigcode-evaluation-harness adds, such as imports.
type humanEvalPack struct {
	humanEval
	Declaration *string `json:"declaration"`
	TestSetup   string  `json:"test_setup"`
}

func isPack(r record) bool {
	id, _ := r.id(false) // A record with none has no language there.
	language := packLanguage(id, r.text("language"))
	return r.has("declaration") || language != "" && language != "python"
}

func (r *humanEvalPack) read(p *Problem, options Options) (tests []byte, err error) {
	if strings.TrimSpace(r.Test) == "" {
		return nil, ErrNoTests
	}
	p.language, p.prompt, p.cpuSeconds = packLanguage(p.ID, r.Language), r.Prompt, packSeconds
	declaration := *cmp.Or(r.Declaration, &r.Prompt)
	test, prepare := r.Test, asItIs
	switch p.language {
	case "":
		return nil, errors.New(`its language is unknown; give it a language field, or an id such as "CPP/0"`)
	case "python":
		test, err = r.callCheck()
		prepare = func(program string) string { return preparePython(program, test) }
	case "cpp":
		// The harness does not optimise, and what a faulty program does can depend on that.
		p.env, prepare = map[string]string{"CXXFLAGS": "-O0"}, prepareCPP
	case "java":
		prepare = func(program string) string { return prepareJava(program, declaration) }
	case "rust":
		if definitionsIn("rust", p.prompt) == nil {
			p.prompt = declaration + p.prompt // HumanEval-X's prompt is only a comment.
		}
		prepare = func(program string) string { return prepareRust(program, declaration) }
	case "go":
		if !strings.Contains(test, "func Test") {
			return nil, errors.New("its test has no Test function, so no sample could pass")
		}
		test = prepareGo(cmp.Or(r.TestSetup, goTestSetup)+"\n"+test, func(string) bool { return true })
		prepare = func(program string) string {
			return prepareGo(program, func(name string) bool { return strings.Contains(test, name+".") })
		}
	}
	// The entry_point field is missing from HumanEval-X, and is Python's name for some problems of HumanEvalPack.
	p.entryPoint = r.EntryPoint
	if inPrompt := definitionsIn(p.language, p.prompt); inPrompt != nil {
		p.entryPoint = inPrompt[len(inPrompt)-1].name
	}
	if p.job = testsJob(prepare); p.language == "python" {
		return p.tallied(test, options), err
	}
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
	cppMain = regexp.MustCompile(`\bint\s+main\s*\(`)
)

func prepareCPP(program string) string {
	var source strings.Builder
	for _, header := range cppHeaders {
		source.WriteString("#include <" + header + ">\n")
	}
	if strings.Contains(program, "boost") {
		source.WriteString("#include <boost/any.hpp>\n")
	}
	// The tests define main.
	if main := cppMain.FindStringIndex(program); main != nil {
		program = program[:main[0]]
	}
	return source.String() + "using namespace std;\n" + program
}

var (
	javaImport    = regexp.MustCompile(`(?m)^import [^;\n]*;`)
	javaClass     = regexp.MustCompile(`(?m)^(?:\w+ )*class \w`)
	javaMainClass = regexp.MustCompile(`\bclass Main\b`)
	javaMainName  = regexp.MustCompile(`\bMain\b`)
	javaPackage   = regexp.MustCompile(`(?m)^package [\w.]+;`)
)

func javaImports(code string) string { return strings.Join(javaImport.FindAllString(code, -1), "") }

// prepareJava adds the problem's imports, which its tests need too, and renames a class Main, since the tests define one.
func prepareJava(program, declaration string) string {
	if javaMainClass.MatchString(program) {
		program = javaMainName.ReplaceAllString(program, "MainOfTheSample")
	}
	return javaImports(declaration) + javaPackage.ReplaceAllString(program, "")
}

var rustMain = regexp.MustCompile(`(?m)^(?:pub )?fn main\(\)`)

// prepareRust leaves a program with one main, and adds the problem's use lines that it has left out.
func prepareRust(program, declaration string) string {
	if mains := rustMain.FindAllStringIndex(program, 2); len(mains) == 2 {
		program = program[:mains[1][0]]
	}
	var uses string
	for line := range strings.Lines(declaration) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "use ") && !strings.Contains(program, line) {
			uses += "pub " + line + " "
		}
	}
	// Items may come in any order, and inner attributes must stay first.
	if uses != "" {
		// Names that come through a glob are shadowed by the program's own, whereas plain use lines would clash.
		program += "\nmod kiln_uses { " + uses + "} use kiln_uses::*;"
	}
	if !strings.Contains(program, "fn main()") {
		program += "\nfn main() {}"
	}
	return program
}
