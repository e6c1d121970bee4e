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

// estimates has pass@k by k. It leaves out each k for which some problem has fewer than k scored samples.
type estimates map[int]float64

// totals is the score of some samples. In JSON, each estimate is a field such as "pass@1".
type totals struct {
	PassAt estimates `json:"-"`
	// Problems counts those that PassAt is the mean over.
	Problems int `json:"problems"`
	Samples  int `json:"samples"`
	Passed   int `json:"passed"`
	// Unscored counts the samples that kiln failed to run. They are neither passes nor failures.
	Unscored int                 `json:"unscored"`
	Statuses map[jobs.Status]int `json:"statuses"`
	Missing  []string            `json:"missing,omitzero"`

	Intervals map[string][2]float64 `json:"intervals,omitempty"`
	Causes    map[string]int        `json:"causes,omitempty"`
	// MissingModules counts the samples that failed for want of each module.
	MissingModules map[string]int `json:"missing_modules,omitempty"`
	// Base and Plus are for EvalPlus's own format. Plus is PassAt again.
	Base estimates `json:"base,omitzero"`
	Plus estimates `json:"plus,omitzero"`
	// By has the totals for each value of each of Options.By.
	By map[string]map[string]totals `json:"by,omitempty"`
}

// totals counts the samples that have run, and estimates pass@k for each k.
func (p *plan) totals(ks []int) totals {
	t := totalsOf(p.samples, ks)
	t.Missing, t.By = p.missing, map[string]map[string]totals{}
	for i, field := range p.options.By {
		parts := map[string][]*sample{}
		for _, s := range p.samples {
			value := "null"
			if label := s.label(i); label != nil {
				value = *label
			}
			parts[value] = append(parts[value], s)
		}
		t.By[field] = map[string]totals{}
		for value, samples := range parts {
			t.By[field][value] = totalsOf(samples, ks)
		}
	}
	return t
}

func totalsOf(samples []*sample, ks []int) totals {
	t := totals{
		Samples: len(samples), Statuses: map[jobs.Status]int{},
		Intervals: map[string][2]float64{}, Causes: map[string]int{}, MissingModules: map[string]int{},
	}
	for _, s := range samples {
		t.count(s.outcome)
	}
	t.PassAt, t.Problems = estimate(samples, ks, (*outcome).passed)
	for k, score := range t.PassAt {
		t.Intervals[nameOf(k)] = eval.Interval(score, t.Problems)
	}
	if slices.ContainsFunc(samples, func(s *sample) bool { return s.problem.HasBase }) {
		t.Base, _ = estimate(samples, ks, (*outcome).passedBase)
		t.Plus = t.PassAt
	}
	return t
}

func (t *totals) count(o *outcome) {
	if o != nil {
		t.Statuses[o.Status]++
	}
	switch {
	case !o.scored():
		t.Unscored++
	case o.passed():
		t.Passed++
	default:
		cause, module := eval.Cause(o.Status, o.Why)
		if t.Causes[cause]++; module != "" {
			t.MissingModules[module]++
		}
	}
}

// estimate also returns how many problems have a scored sample.
func estimate(samples []*sample, ks []int, passed func(*outcome) bool) (estimates, int) {
	var tallies []eval.Tally
	places := map[*problem]int{}
	for _, s := range samples {
		if !s.outcome.scored() {
			continue
		}
		if _, seen := places[s.problem]; !seen {
			places[s.problem], tallies = len(tallies), append(tallies, eval.Tally{})
		}
		tally := &tallies[places[s.problem]]
		if tally.Scored++; passed(s.outcome) {
			tally.Passed++
		} else if s.outcome.LeftOut {
			tally.LeftOut++
		}
	}
	found := estimates{}
	for _, k := range ks {
		if score, ok := eval.MeanPassAtK(tallies, k); ok {
			found[k] = score
		}
	}
	return found, len(tallies)
}

func nameOf(k int) string { return "pass@" + strconv.Itoa(k) }

// MarshalJSON writes the estimates in order of k.
func (e estimates) MarshalJSON() ([]byte, error) {
	object := jsontext.Value("{")
	for i, k := range slices.Sorted(maps.Keys(e)) {
		score := strconv.FormatFloat(e[k], 'f', -1, 64)
		if len(score) == 1 {
			score += ".0" // So that Python reads a float, as it does from human-eval.
		}
		if i > 0 {
			object = append(object, ',')
		}
		object = append(object, `"`+nameOf(k)+`":`+score...)
	}
	return append(object, '}'), nil
}

// MarshalJSON writes the estimates first.
func (t totals) MarshalJSON() ([]byte, error) {
	type counts totals
	rest, err := json.Marshal(counts(t), json.Deterministic(true))
	if err != nil || len(t.PassAt) == 0 {
		return rest, err
	}
	first, err := t.PassAt.MarshalJSON()
	return slices.Concat(first[:len(first)-1], []byte(","), rest[1:]), err
}
