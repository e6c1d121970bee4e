package jobs

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Group is a set of a job's cases that is worth some points, such as a contest's subtask.
type Group struct {
	Name    string   `json:"name"`
	Weight  *float64 `json:"weight,omitzero" minimum:"0" doc:"The points that it is worth. The default is 1."`
	PerCase bool     `json:"per_case,omitzero" doc:"Each case that passes earns its share of the weight. Otherwise all must pass."`
}

// GroupResult is how a group did.
type GroupResult struct {
	Name        string  `json:"name"`
	Weight      float64 `json:"weight"`
	Score       float64 `json:"score"`
	CasesPassed int     `json:"cases_passed"`
	CasesTotal  int     `json:"cases_total"`
}

const (
	maxGroups = 1000
	maxWeight = 1e9
)

func checkGroups(job *Job) error {
	switch {
	case job.Groups == nil:
		return nil
	case job.Cases == nil:
		return fieldError("groups", "needs cases, each of which names its group")
	case len(job.Groups) > maxGroups:
		return countLimits["groups"].refusal("groups")
	}
	seen := map[string]bool{}
	for i, group := range job.Groups {
		field := element("groups", i)
		switch {
		case group.Name == "" || seen[group.Name]:
			return fieldError(field+".name", "must be given, and differ from the other groups'")
		case group.Weight != nil && (math.IsNaN(*group.Weight) || *group.Weight < 0 || *group.Weight > maxWeight):
			return fieldError(field+".weight", "must be from 0 to %s", plain(maxWeight))
		}
		if err := CheckName(field+".name", group.Name); err != nil {
			return err
		}
		seen[group.Name] = true
	}
	return nil
}

// CheckGroupSizes checks the groups that the job's cases name, given how many name each. Each case
// must be in one of the job's groups or in none, and no group may be empty.
func (j *Job) CheckGroupSizes(sizes map[string]int) error {
	known := map[string]bool{"": true}
	for i, group := range j.Groups {
		if known[group.Name] = true; sizes[group.Name] == 0 {
			return fieldError(element("groups", i), "has no case, so anything would earn its weight")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if !known[name] {
			return fieldError("cases", "name the group %s, which is not among the job's groups", quote(name))
		}
	}
	return nil
}

// ScoreGroups gives the outcome its Groups and Score, from the results of the first cases. The others have failed.
func (o *Outcome) ScoreGroups(groups []Group, cases []Case) {
	o.Groups, o.Score = make([]GroupResult, len(groups)), new(0.0)
	byName := map[string]*GroupResult{}
	for i, group := range groups {
		o.Groups[i] = GroupResult{Name: group.Name, Weight: *cmp.Or(group.Weight, new(1.0))}
		byName[group.Name] = &o.Groups[i]
	}
	for i, c := range cases {
		if result := byName[c.Group]; result != nil {
			result.CasesTotal++
			if i < len(o.Cases) && o.Cases[i].Good() {
				result.CasesPassed++
			}
		}
	}
	for i, group := range groups {
		switch result := &o.Groups[i]; {
		case result.CasesPassed == 0: // So too if the job ended before its cases were read.
		case result.CasesPassed == result.CasesTotal:
			result.Score = result.Weight
		case group.PerCase:
			result.Score = result.Weight * float64(result.CasesPassed) / float64(result.CasesTotal)
		}
		*o.Score += o.Groups[i].Score
	}
}
