package score

import (
	"cmp"
	"fmt"
	"strings"
)

// problemIndex finds a problem by its id or, failing that, by an alias that no other problem has.
type problemIndex struct {
	byID    map[string]*problem
	byAlias map[string][]*problem
}

func (x problemIndex) add(p *problem) error {
	if x.byID[p.ID] != nil {
		return fmt.Errorf("task %q is there twice; keep one", p.ID)
	}
	x.byID[p.ID] = p
	for _, alias := range p.Aliases {
		x.byAlias[alias] = append(x.byAlias[alias], p)
	}
	return nil
}

func (x problemIndex) match(samples []*sample, inOrder []*problem) error {
	var unknown []string
	var first *sample
	seen := map[string]bool{}
	for _, s := range samples {
		s.problem = x.byID[s.TaskID]
		if s.TaskID == "" && s.Position >= len(inOrder) {
			return fmt.Errorf("%s: is list %d, and there are only %d problems", s.at, s.Position+1, len(inOrder))
		} else if s.TaskID == "" {
			s.problem = inOrder[s.Position]
		}
		if s.problem == nil && len(x.byAlias[s.TaskID]) == 1 {
			s.problem = x.byAlias[s.TaskID][0]
		}
		switch {
		case s.problem != nil:
			s.problem.samples = append(s.problem.samples, s)
		case !seen[s.TaskID]:
			seen[s.TaskID] = true
			unknown = append(unknown, s.TaskID)
			first = cmp.Or(first, s)
		}
	}
	if unknown != nil {
		return fmt.Errorf("%s: unknown task ids: %s", first.at, listIDs(unknown))
	}
	return nil
}

// listIDs formats task ids for a message: quoted, and no more than a screenful.
func listIDs(ids []string) string {
	const most = 20
	var quoted []string
	for _, id := range ids[:min(len(ids), most)] {
		quoted = append(quoted, fmt.Sprintf("%.80q", id))
	}
	if len(ids) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(ids)-most)
	}
	return strings.Join(quoted, ", ")
}
