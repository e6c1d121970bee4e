package eval

import (
	_ "embed"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// evalPlus is a record of HumanEval+ or MBPP+ in EvalPlus's own format. It has no expected values, so its tests
// carry the reference solution, and run that too.
type evalPlus struct {
	canonical
	Prompt     string         `json:"prompt"`
	EntryPoint string         `json:"entry_point"`
	Base       jsontext.Value `json:"base_input"`
	Plus       jsontext.Value `json:"plus_input"`
	Tolerance  float64        `json:"atol"`
}

//go:embed evalplus_tests.py
var evalPlusTests string

// evalPlusOwnSeconds allows that harness's minute for each of the base and the extra inputs, and one for the reference.
const evalPlusOwnSeconds = 3 * evalPlusSeconds

func (r *evalPlus) read(p *Problem, options Options) ([]byte, error) {
	var base, plus []jsontext.Value
	if err := decodeInText(r.Base, &base); err != nil {
		return nil, withField("base_input", err)
	}
	// One task of MBPP+ has {} for none.
	if err := decodeInText(r.Plus, &plus); err != nil && string(r.Plus) != "{}" {
		return nil, withField("plus_input", err)
	}
	if len(base)+len(plus) == 0 {
		return nil, ErrNoTests
	}
	p.prompt, p.entryPoint, p.HasBase = r.Prompt, r.EntryPoint, true
	p.cpuSeconds, p.job = evalPlusOwnSeconds, testsJob(asModule)
	p.setToken(r.Solution + string(r.Plus))
	mbppTask := 0
	if number, isMBPP := strings.CutPrefix(strings.ToLower(p.ID), "mbpp/"); isMBPP {
		mbppTask, _ = strconv.Atoi(number) // A task of no number gets no special rules.
	}
	task, err := json.Marshal(map[string]any{
		"reference": r.Prompt + r.Solution, "entry_point": r.EntryPoint, "base": base, "plus": plus, "atol": r.Tolerance, "mbpp_task": mbppTask,
		"run_all": options.PartialCredit, "base_line": baseWord + " " + p.Token, "tally_line": tallyWord + " " + p.Token,
	}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return callInOwnScope(evalPlusTests, string(task)), err
}
