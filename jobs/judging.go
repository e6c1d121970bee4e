package jobs

import (
	"cmp"
	"math"
	"regexp"
)

var entryPointPattern = regexp.MustCompile(`^[\pL_$][\pL\pN_$]*(\.[\pL_$][\pL\pN_$]*)*$`)

// checkJudging checks the fields that say how a job is judged.
func (r Rules) checkJudging(job *Job) error {
	switch {
	case job.Tolerance != nil && (!(*job.Tolerance >= 0) || math.IsInf(*job.Tolerance, 0)):
		return fieldError("tolerance", "must be 0 or more")
	case job.Tolerance != nil && job.Compare != "" && job.Compare != CompareTokens:
		return fieldError("tolerance", `compares tokens, so it cannot go with compare %s; leave one out`, quote(string(job.Compare)))
	case job.ToleranceKind != "" && job.Tolerance == nil:
		return fieldError("tolerance_kind", "needs tolerance")
	case job.MustPass != nil && job.JUnit == "":
		return fieldError("must_pass", "needs junit, the glob of the reports to find those tests in")
	case job.MustPass != nil && len(job.MustPass) == 0:
		return fieldError("must_pass", "is empty, so anything would pass; name a test or leave it out")
	case len(job.EntryPoint) > maxNameBytes:
		return CheckName("entry_point", job.EntryPoint)
	case job.EntryPoint != "" && !entryPointPattern.MatchString(job.EntryPoint):
		return fieldError("entry_point", "must name a function, such as solve or Solution.twoSum")
	case job.EntryPoint != "" && job.Cases == nil:
		return fieldError("entry_point", "needs cases, each with call and expected")
	}
	if err := cmp.Or(r.checkCheckers(job), checkGroups(job), oneOf("tolerance_kind", job.ToleranceKind, ToleranceEither, ToleranceAbsolute, ToleranceRelative)); err != nil {
		return err
	}
	if err := oneOf("compare", job.Compare, CompareLines, CompareExact, CompareTokens, CompareDecimalLines, CompareLineSets); err != nil {
		return err
	}
	if err := oneOf("output", job.Output, OutputAll, OutputFailed, OutputNone); err != nil {
		return err
	}
	if err := r.checkCaseProcess(job); err != nil {
		return err
	}
	return checkCaseList(job)
}

func (r Rules) checkCaseProcess(job *Job) error {
	if job.CaseProcess != CaseProcessShared || job.Cases == nil {
		return oneOf("case_process", job.CaseProcess, CaseProcessFresh, CaseProcessShared)
	}
	if job.Code == nil {
		return fieldError("case_process", "can be shared only with code, not command")
	}
	language, err := r.Languages.Find(job.Language)
	if err == nil && len(language.RecipeFor(job).Shared) == 0 {
		return fieldError("case_process", "cannot be shared with %s; leave it out", language.Name)
	}
	return err
}

func checkCaseList(job *Job) error {
	switch {
	case job.Cases == nil:
		return nil
	case job.Tests != nil:
		return fieldError("cases", "cannot go with tests; use one or the other")
	case job.JUnit != "":
		return fieldError("cases", "cannot go with junit; use one or the other")
	case job.ExpectedStdout != nil:
		return fieldError("expected_stdout", "cannot go with cases; give it in each case")
	case job.Cases.Blob != "":
		return nil
	}
	return job.CheckCases(job.Cases.List)
}

// CheckCases checks that cases suit the job.
func (j *Job) CheckCases(cases []Case) error {
	switch {
	case len(cases) == 0:
		return fieldError("cases", "is empty, so anything would pass; give a case or leave it out")
	case len(cases) > MaxCases:
		return errTooManyCases()
	}
	sizes := map[string]int{}
	for i, c := range cases {
		sizes[c.Group]++
		if err := j.CheckCase(c); err != nil {
			return Within(element("cases", i), err)
		}
	}
	return j.CheckGroupSizes(sizes)
}

// CheckCase checks that one case suits the job. The field of its error is within the case.
func (j *Job) CheckCase(c Case) error {
	switch {
	case j.EntryPoint == "" && (c.Call != nil || c.Expected != nil && string(c.Expected) != "null"):
		return fieldError("", "call and expected need the job's entry_point; without one, use stdin and expected_stdout")
	case c.AlsoExpected != nil && (j.EntryPoint == "" || c.Expected == nil):
		return fieldError("also_expected", "needs expected, and the job's entry_point")
	case j.EntryPoint != "" && c.Call == nil:
		return fieldError("call", "is missing; give the entry point's arguments as a list")
	case j.EntryPoint != "" && (c.Stdin != nil || c.Args != nil):
		return fieldError("", "stdin and args cannot go with entry_point; use call")
	}
	if err := cmp.Or(CheckName("name", c.Name), CheckName("group", c.Group)); err != nil {
		return err
	}
	return checkArgv("args", c.Args)
}
