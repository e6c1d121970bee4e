package eval

import (
	"cmp"
	"fmt"
	"strings"
)

// problemIndex finds a problem by its id or, failing that, by another name that no other has.
type problemIndex struct {
	byID    map[string]*problem
	byAlias map[string][]*problem
}

func (x problemIndex) add(p *problem) error {
	if x.byID[p.id] != nil {
		return fmt.Errorf("task %q is there twice; keep one", p.id)
	}
	x.byID[p.id] = p
	for _, alias := range p.aliases {
		x.byAlias[alias] = append(x.byAlias[alias], p)
	}
	return nil
}

func (x problemIndex) match(samples []*sample) error {
	var unknown []string
	var first *sample
	seen := map[string]bool{}
	for _, s := range samples {
		if s.problem = x.byID[s.taskID]; s.problem == nil && len(x.byAlias[s.taskID]) == 1 {
			s.problem = x.byAlias[s.taskID][0]
		}
		switch {
		case s.problem != nil:
			s.problem.samples = append(s.problem.samples, s)
		case !seen[s.taskID]:
			unknown, first, seen[s.taskID] = append(unknown, s.taskID), cmp.Or(first, s), true
		}
	}
	if unknown != nil {
		return fmt.Errorf("%s: line %d: unknown task ids: %s", first.file, first.line, ListIDs(unknown))
	}
	return nil
}

// ListIDs words task ids for a message: quoted, and no more than a screenful.
func ListIDs(ids []string) string {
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
