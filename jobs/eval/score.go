package eval

import (
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// Score is what a run came to. In JSON, each estimate is a field such as "pass@1".
type Score struct {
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

// Score estimates pass@k for each k from the samples that have run.
func (p *Plan) Score(ks []int) Score {
	score := Score{PassAt: map[int]float64{}, Samples: len(p.samples), Statuses: map[jobs.Status]int{}, Missing: p.Missing}
	type tally struct{ scored, passed int }
	var tallies []tally
	for _, problem := range p.problems {
		var t tally
		for _, s := range problem.samples {
			if s.outcome != nil {
				score.Statuses[s.outcome.Status]++
			}
			if !s.outcome.scored() {
				score.Unscored++
				continue
			}
			if t.scored++; s.outcome.Verdict == jobs.VerdictPassed {
				t.passed++
			}
		}
		if score.Passed += t.passed; t.scored > 0 {
			tallies = append(tallies, t)
		}
	}
	score.Problems = len(tallies)
	for _, k := range ks {
		if len(tallies) == 0 || slices.ContainsFunc(tallies, func(t tally) bool { return t.scored < k }) {
			continue
		}
		sum := 0.0
		for _, t := range tallies {
			sum += passAtK(t.scored, t.passed, k)
		}
		score.PassAt[k] = sum / float64(len(tallies))
	}
	return score
}

// passAtK is the chance that k samples drawn from n, of which c pass, hold a
// pass: 1 − C(n−c, k) / C(n, k). As a product it cannot overflow.
func passAtK(n, c, k int) float64 {
	if k == 1 {
		return float64(c) / float64(n)
	}
	allFail := 1.0
	for drawn := 0; drawn < k && allFail > 0; drawn++ {
		allFail *= float64(n-c-drawn) / float64(n-drawn)
	}
	return 1 - allFail
}

// MarshalJSON writes the estimates first, in order of k.
func (s Score) MarshalJSON() ([]byte, error) {
	type counts Score
	rest, err := json.Marshal(counts(s), json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	object := jsontext.Value("{")
	for _, k := range slices.Sorted(maps.Keys(s.PassAt)) {
		estimate := strconv.FormatFloat(s.PassAt[k], 'f', -1, 64)
		if len(estimate) == 1 {
			estimate += ".0" // So that Python reads a float, as it does from human-eval.
		}
		object = append(object, `"pass@`+strconv.Itoa(k)+`":`+estimate+","...)
	}
	return append(object, rest[1:]...), nil
}
