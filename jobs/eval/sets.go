package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/kiln/jobs"
)

// To add a data set, write its reader in a file of its own, and add it to sets. mbpp.go is the shortest example.

// reader is a record of one data set, decoded from its JSON.
type reader interface {
	// read fills in the problem, and returns its tests. The problem must not keep the reader, which may be large.
	read(*Problem, Options) (tests []byte, err error)
	// references returns the record's own solutions.
	references() ([]Sample, error)
}

// set tells a data set's records from others.
type set struct {
	name string
	// fields must all be there. "a|b" stands for either.
	fields string
	// others are its further fields, which only help to name the nearest set for a record that fits none.
	others string
	// fits, if set, must also hold.
	fits func(record) bool
	// namesTasks says that the field name is an id.
	namesTasks bool
	new        func() reader
}

func newOf[T any, P interface {
	*T
	reader
}]() reader {
	return P(new(T))
}

// sets is in the order in which they are tried.
var sets = []set{
	{name: "EvalPlus", fields: "base_input plus_input canonical_solution entry_point prompt", new: newOf[evalPlus]},
	{name: "LiveCodeBench", fields: "public_test_cases|private_test_cases", others: "question_id question_content platform contest_id", new: newOf[liveCodeBench]},
	{name: "APPS", fields: "input_output", others: "problem_id starter_code solutions question", new: newOf[apps]},
	{name: "APPS", fields: "inputs outputs", new: newOf[apps]},
	{name: "CodeContests", fields: "public_tests|private_tests|generated_tests", others: "description cf_rating time_limit memory_limit_bytes", namesTasks: true, new: newOf[codeContests]},
	{name: "CodeContests", fields: "content test", fits: hasStdinTests, new: newOf[codeContests]},
	{name: "BigCodeBench", fields: "complete_prompt|code_prompt test", others: "instruct_prompt libs doc_struct", new: newOf[bigCodeBench]},
	{name: "BigCodeBench", fields: "content test", fits: hasTestCases, new: newOf[bigCodeBench]},
	{name: "MultiPL-E", fields: "prompt tests language", others: "stop_tokens doctests", namesTasks: true, new: newOf[multiPLE]},
	{name: "CRUXEval", fields: "code input output", new: newOf[cruxEval]},
	{name: "MBPP", fields: "test_list", others: "text code test_setup_code test_imports", new: newOf[mbpp]},
	{name: "MBXP", fields: "prompt test language", fits: isMBXP, new: newOf[mbxp]},
	{name: "HumanEvalPack", fields: "prompt test", fits: isPack, new: newOf[humanEvalPack]},
	{name: "HumanEval", fields: "prompt test", others: "entry_point canonical_solution", new: newOf[humanEval]},
}

// setOf returns the record's data set. If it fits none, the error names the nearest.
func setOf(r record) (set, error) {
	// Without this, a record with only some of EvalPlus's fields would be scored by its base tests alone.
	candidates := sets
	if r.has("plus_input") {
		candidates = sets[:1]
	}
	for _, candidate := range candidates {
		if candidate.lacks(r) == nil && (candidate.fits == nil || candidate.fits(r)) {
			return candidate, nil
		}
	}
	plain := slices.DeleteFunc(slices.Clone(candidates), func(s set) bool { return s.fits != nil })
	nearest := slices.MaxFunc(plain, func(a, b set) int { return cmp.Compare(a.likeness(r), b.likeness(r)) })
	if nearest.likeness(r) == 0 {
		var names []string
		for _, s := range sets {
			names = append(names, s.name)
		}
		return set{}, fmt.Errorf("it has no tests in any format; the formats are %s and Kattis's packages", strings.Join(slices.Compact(names), ", "))
	}
	lacks := strings.ReplaceAll(strings.Join(nearest.lacks(r), ", "), "|", " or ")
	return set{}, fmt.Errorf("it fits no format; the nearest is %s, for which it lacks %s", nearest.name, lacks)
}

func (s set) lacks(r record) (lacks []string) {
	for field := range strings.FieldsSeq(s.fields) {
		if !slices.ContainsFunc(strings.Split(field, "|"), r.has) {
			lacks = append(lacks, field)
		}
	}
	return lacks
}

// likeness grows with the set's fields that the record has, and shrinks a little with those that it lacks.
func (s set) likeness(r record) float64 {
	lacks := len(s.lacks(r))
	found := len(strings.Fields(s.fields)) - lacks
	for field := range strings.FieldsSeq(s.others) {
		if r.has(field) {
			found++
		}
	}
	return float64(found*found) / float64(found+lacks+1)
}

// aliasesOf lets 12 stand for HumanEval/12, and EvalPlus's Mbpp/12 for MBPP's 12.
func aliasesOf(id string, isMBPP bool) []string {
	number := id[strings.LastIndexByte(id, '/')+1:]
	switch {
	case !wholeNumber.MatchString(number):
		return nil
	case isMBPP:
		return []string{number, "Mbpp/" + number, "MBPP/" + number, "mbpp/" + number}
	case number == id && len(id) > 1 && id[0] == '0':
		return []string{cmp.Or(strings.TrimLeft(id, "0"), "0")} // APPS numbers its directories so.
	case number == id:
		return []string{"HumanEval/" + number}
	}
	return []string{number}
}

// testsJob returns the job function of a problem that is judged by test code.
func testsJob(prepare func(program string) string) func(program, testsBlob string) jobs.Job {
	return func(program, testsBlob string) jobs.Job {
		return jobs.Job{Code: jobs.Text(prepare(program) + "\n"), Tests: &jobs.Content{Blob: testsBlob}}
	}
}

func asItIs(program string) string { return program }

// casesJob returns a job with the problem's cases, whose blob is testsBlob.
func casesJob(program, testsBlob string, limits jobs.Limits) jobs.Job {
	return jobs.Job{Code: jobs.Text(program), Cases: &jobs.Cases{Blob: testsBlob}, Limits: limits}
}

// encodeCases returns the blob of a problem's cases, and the limits that their answers need.
func encodeCases(cases []jobs.Case) ([]byte, jobs.Limits, error) {
	if len(cases) == 0 {
		return nil, jobs.Limits{}, ErrNoTests
	}
	if err := checkTestCount(len(cases)); err != nil {
		return nil, jobs.Limits{}, err
	}
	blob, err := jobs.AppendCases(nil, cases)
	return blob, jobs.Limits{OutputBytes: outputLimit(cases)}, err
}

func checkTestCount(tests int) error {
	if tests > jobs.MaxCases {
		return fmt.Errorf("it has %d tests; the maximum is %d", tests, jobs.MaxCases)
	}
	return nil
}

// maxArguments bounds those of a test's call.
const maxArguments = 256

var errTooManyArguments = fmt.Errorf("its call has more than the maximum of %d arguments", maxArguments)

// outputLimit returns the cases' limit on output. It is zero, for the default, unless a right answer could exceed the default.
func outputLimit(cases []jobs.Case) jobs.Count {
	const large = 4 << 20
	longest := 0
	for _, c := range cases {
		longest = max(longest, len(c.Expected))
		if c.ExpectedStdout != nil {
			longest = max(longest, len(c.ExpectedStdout.Data))
		}
	}
	if longest < large {
		return 0
	}
	return min(jobs.Count(2*longest), jobs.DefaultMaximums.OutputBytes)
}

// canonical is part of the readers whose one reference follows their prompt.
type canonical struct {
	Solution string `json:"canonical_solution"`
}

func (c canonical) references() ([]Sample, error) {
	if strings.TrimSpace(c.Solution) == "" {
		return nil, nil
	}
	return []Sample{{Code: c.Solution}}, nil
}
