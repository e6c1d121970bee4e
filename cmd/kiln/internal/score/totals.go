package score

import (
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/eval"
)

// totals is the score of a run. In JSON, each estimate is a field such as "pass@1".
type totals struct {
	// PassAt leaves out each k for which some problem has fewer than k scored samples.
	PassAt map[int]float64 `json:"-"`
	// Problems counts those that PassAt is the mean over.
	Problems int `json:"problems"`
	Samples  int `json:"samples"`
	Passed   int `json:"passed"`
	// Unscored counts the samples that kiln failed to run. They are neither passes nor failures.
	Unscored int                 `json:"unscored"`
	Statuses map[jobs.Status]int `json:"statuses"`
	Missing  []string            `json:"missing,omitzero"`
}

// totals counts the samples that have run, and estimates pass@k for each k.
func (p *plan) totals(ks []int) totals {
	t := totals{PassAt: map[int]float64{}, Samples: len(p.samples), Statuses: map[jobs.Status]int{}, Missing: p.missing}
	var tallies []eval.Tally
	for _, problem := range p.problems {
		var tally eval.Tally
		for _, s := range problem.samples {
			if s.outcome != nil {
				t.Statuses[s.outcome.Status]++
			}
			if !s.outcome.scored() {
				t.Unscored++
				continue
			}
			tally.Scored++
			if s.outcome.Verdict == jobs.VerdictPassed {
				tally.Passed++
			}
		}
		t.Passed += tally.Passed
		if tally.Scored > 0 {
			tallies = append(tallies, tally)
		}
	}
	t.Problems = len(tallies)
	for _, k := range ks {
		if estimate, ok := eval.MeanPassAtK(tallies, k); ok {
			t.PassAt[k] = estimate
		}
	}
	return t
}

// MarshalJSON writes the estimates first, in order of k.
func (t totals) MarshalJSON() ([]byte, error) {
	type counts totals
	rest, err := json.Marshal(counts(t), json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	object := jsontext.Value("{")
	for _, k := range slices.Sorted(maps.Keys(t.PassAt)) {
		estimate := strconv.FormatFloat(t.PassAt[k], 'f', -1, 64)
		if len(estimate) == 1 {
			estimate += ".0" // So that Python reads a float, as it does from human-eval.
		}
		object = append(object, `"pass@`+strconv.Itoa(k)+`":`+estimate+","...)
	}
	return append(object, rest[1:]...), nil
}
