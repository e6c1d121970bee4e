package eval

import (
	_ "embed"
	stdjson "encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// apps is a record of APPS or TACO, or only its tests, as verl keeps them.
type apps struct {
	appsTests
	InputOutput jsontext.Value `json:"input_output"`
	Solutions   jsontext.Value `json:"solutions"`
}

type appsTests struct {
	Inputs   []jsontext.Value `json:"inputs"`
	Outputs  []jsontext.Value `json:"outputs"`
	Function string           `json:"fn_name"`
}

// appsSeconds is that harness's limit for each test.
const appsSeconds = 4

// appsPrelude gives a sample the names that the harness does.
const appsPrelude = "import collections, fractions, heapq, itertools, math, random, sys, time; from sys import stdin, stdout; " +
	"from itertools import accumulate, combinations, permutations, product; from functools import lru_cache; " +
	"from collections import ChainMap, Counter, OrderedDict, defaultdict, deque; from typing import List, Tuple; from heapq import *; " +
	"from math import ceil, cos, exp, fabs, floor, gcd, log, log2, sin, sqrt, tan; sys.set_int_max_str_digits(0); fractions.gcd = gcd\n"

// appsValues follows liveValues, and does to a returned value what withIntegerKeys does to the expected one.
//
//go:embed apps_values.py
var appsValues string

func (r *apps) read(p *Problem, _ Options) ([]byte, error) {
	tests := r.appsTests
	if err := decodeInText(r.InputOutput, &tests); err != nil {
		return nil, fmt.Errorf("input_output: %w", err)
	}
	if len(tests.Inputs) != len(tests.Outputs) {
		return nil, fmt.Errorf("it has %d inputs, but %d outputs", len(tests.Inputs), len(tests.Outputs))
	}
	if err := checkTestCount(len(tests.Inputs)); err != nil {
		return nil, err
	}
	function, asCase := tests.Function, appsStdinCase
	if function != "" {
		asCase = appsCallCase
	}
	cases := make([]jobs.Case, len(tests.Inputs))
	for i := range cases {
		var err error
		if cases[i], err = asCase(tests.Inputs[i], tests.Outputs[i]); err != nil {
			return nil, fmt.Errorf("test %d: %w", i+1, err)
		}
	}
	blob, limits, err := encodeCases(cases)
	p.entryPoint, p.readsStdin, p.cpuSeconds = function, function == "", appsSeconds
	p.job = func(program, testsBlob string) jobs.Job {
		prelude := appsPrelude
		if mentionsNumPy.MatchString(program) { // The harness always imports NumPy, which takes longer than most tests.
			prelude += "import numpy as np\n"
		}
		job := casesJob("", testsBlob, limits)
		job.CaseProcess, job.Compare = jobs.CaseProcessShared, jobs.CompareLineSets
		if function != "" {
			job.EntryPoint, job.Compare = liveEntryPoint, ""
			define := fmt.Sprintf("sample[%q] = wrap_loosely(sample, %s, %q, normal_form)", liveEntryPoint, pythonBool(strings.Contains(program, "class Solution")), function)
			prelude += "exec(" + strconv.Quote(liveValues+appsValues+define) + `, {"sample": globals()})` + "\n"
		} else if needsFunction(program) {
			program = inFunction(program)
		}
		job.Code = jobs.Text(withPrelude(prelude, program))
		return job
	}
	return blob, err
}

var (
	functionStart = regexp.MustCompile(`^(?:async\s+)?def\b`)
	returnWord    = regexp.MustCompile(`\breturn\b`)
	nonlocalWord  = regexp.MustCompile(`\bnonlocal\b`)
	globalWord    = regexp.MustCompile(`\bglobal\b`)
)

// needsFunction says whether a program is written to be a function's body, as the harness makes it. Many of the
// set's solutions have return for exit, and nonlocal for global. Any other runs as a script, where global works.
func needsFunction(program string) bool {
	blanked := blankOutText("python", program)
	if nonlocalWord.MatchString(blanked) && !globalWord.MatchString(blanked) {
		return true
	}
	depth, functionIndent := 0, -1
	for line := range strings.Lines(blanked) {
		text := strings.TrimLeft(line, " \t\r\n")
		if indent := len(line) - len(text); text != "" && depth <= 0 && (functionIndent < 0 || indent <= functionIndent) {
			functionIndent = -1
			if functionStart.MatchString(text) {
				functionIndent = indent
			}
		}
		if functionIndent < 0 && returnWord.MatchString(text) {
			return true
		}
		for i := range len(text) {
			depth += nesting(text[i])
		}
	}
	return false
}

// inFunction makes a program the body of a function, and calls that. Imports of * and from __future__ must stay outside.
func inFunction(program string) string {
	var imports, body strings.Builder
	blanked := blankOutText("python", program)
	for line := range strings.Lines(program) {
		code := blanked[:len(line)]
		blanked = blanked[len(line):]
		if strings.HasPrefix(code, "from ") && (anyImport.MatchString(code) || futureImport.MatchString(code)) {
			imports.WriteString(strings.TrimSpace(line) + "\n")
		} else {
			body.WriteString("\t" + line)
		}
	}
	return imports.String() + "def __kiln_main():\n" + body.String() + "\n__kiln_main()\n"
}

// appsStdinCase takes each text as a string, or as a list of its lines.
func appsStdinCase(input, output jsontext.Value) (jobs.Case, error) {
	var texts [2]*jobs.Content
	for i, value := range []jsontext.Value{input, output} {
		items := []jsontext.Value{value}
		if value.Kind() == '[' {
			if err := decode(value, &items); err != nil {
				return jobs.Case{}, err
			}
		}
		lines := make([]string, len(items))
		for j, item := range items {
			if decode(item, &lines[j]) != nil {
				lines[j] = string(item)
			}
		}
		texts[i] = jobs.Text(strings.Join(lines, "\n"))
	}
	return jobs.Case{Stdin: texts[0], ExpectedStdout: texts[1]}, nil
}

// appsCallCase accepts the output as it is, and also its first item, since many are wrapped in a list.
func appsCallCase(input, output jsontext.Value) (c jobs.Case, err error) {
	c.Call = []stdjson.RawMessage{[]byte(input)}
	if input.Kind() == '[' {
		c.Call = []stdjson.RawMessage{}
		if err := decode(input, &c.Call); err != nil {
			return c, err
		}
		if len(c.Call) > maxArguments {
			return jobs.Case{}, errTooManyArguments
		}
	}
	plain := returnType{depth: -1}
	if c.Expected, err = plain.normalForm(withIntegerKeys(output)); err != nil {
		return c, err
	}
	var items []jsontext.Value
	if decode(output, &items) != nil || len(items) == 0 {
		return c, nil //nolint:nilerr // It is no list, so it is not wrapped.
	}
	first, err := plain.normalForm(withIntegerKeys(items[0]))
	if c.AlsoExpected = []stdjson.RawMessage{first}; len(items) == 1 {
		c.Expected, c.AlsoExpected[0] = first, c.Expected // A difference then shows the likelier of the two.
	}
	return c, err
}

var integer = regexp.MustCompile(`^(?:0|-?[1-9]\d*)$`)

// withIntegerKeys marks the keys of an object if they are all integers, which the harness then takes them for.
func withIntegerKeys(value jsontext.Value) jsontext.Value {
	var members record
	if value.Kind() != '{' || decode(value, &members) != nil {
		return value
	}
	marked := record{}
	for key, member := range members {
		if !integer.MatchString(key) {
			return value
		}
		marked["int "+key] = member
	}
	data, _ := json.Marshal(marked, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // It has just been decoded.
	return data
}

func (r *apps) references() (samples []Sample, err error) {
	var solutions []string
	if err := decodeInText(r.Solutions, &solutions); err != nil {
		return nil, fmt.Errorf("solutions: %w", err)
	}
	for _, code := range solutions {
		samples = append(samples, Sample{Code: code, whole: true})
	}
	return samples, nil
}
