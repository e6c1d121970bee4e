package score

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs/eval"
)

// taskScores is a results file: for each task, how many of its samples were scored and passed.
type taskScores struct {
	order   []string
	tallies map[string]*eval.Tally
}

func readScores(ctx context.Context, path string) (*taskScores, error) {
	scores := &taskScores{tallies: map[string]*eval.Tally{}}
	notResults := errors.New("it is no result of `kiln eval`, which has a task's id and passed")
	from := source{what: "results", kattis: func(fs.FS, string, place) error { return notResults }}
	from.record = func(data []byte, _ place) error {
		id, err := eval.TaskID(data)
		passed, scored := eval.Field(data, "passed")
		if _, hasResult := eval.Field(data, "result"); err != nil || !scored && !hasResult || scored && passed != "true" && passed != "false" {
			return notResults
		}
		if !scored {
			return nil
		}
		if scores.tallies[id] == nil {
			scores.order, scores.tallies[id] = append(scores.order, id), &eval.Tally{}
		}
		if scores.tallies[id].Scored++; passed == "true" {
			scores.tallies[id].Passed++
		}
		return nil
	}
	return scores, from.read(ctx, path)
}

// comparison is over the tasks that have a scored sample in both files.
type comparison struct {
	Tasks int `json:"tasks"`
	// A and B are each file's pass@1, and Interval is the 95% confidence interval of Difference, which is B less A.
	A          float64     `json:"a"`
	B          float64     `json:"b"`
	Difference float64     `json:"difference"`
	Interval   *[2]float64 `json:"interval,omitzero"`
	Better     []change    `json:"better"`
	Worse      []change    `json:"worse"`
	OnlyInA    []string    `json:"only_in_a,omitzero"`
	OnlyInB    []string    `json:"only_in_b,omitzero"`
}

// change is a task's pass@1 in each file.
type change struct {
	TaskID string  `json:"task_id"`
	A      float64 `json:"a"`
	B      float64 `json:"b"`
}

func compareScores(a, b *taskScores) (c comparison) {
	rate := func(tally *eval.Tally) float64 { return float64(tally.Passed) / float64(tally.Scored) }
	squares := 0.0
	for _, id := range a.order {
		if b.tallies[id] == nil {
			c.OnlyInA = append(c.OnlyInA, id)
			continue
		}
		task := change{id, rate(a.tallies[id]), rate(b.tallies[id])}
		c.Tasks, c.A, c.B, squares = c.Tasks+1, c.A+task.A, c.B+task.B, squares+(task.B-task.A)*(task.B-task.A)
		if task.B > task.A {
			c.Better = append(c.Better, task)
		} else if task.B < task.A {
			c.Worse = append(c.Worse, task)
		}
	}
	for _, id := range b.order {
		if a.tallies[id] == nil {
			c.OnlyInB = append(c.OnlyInB, id)
		}
	}
	n := float64(max(c.Tasks, 1))
	c.A, c.B, c.Difference = c.A/n, c.B/n, (c.B-c.A)/n
	if c.Tasks > 1 {
		// The tasks are paired, so only how their differences vary counts.
		reach := eval.Z95 * math.Sqrt(max(0, squares/n-c.Difference*c.Difference)/(n-1))
		c.Interval = &[2]float64{max(-1, c.Difference-reach), min(1, c.Difference+reach)}
	}
	return c
}

// Compare prints how two results files differ, task by task.
func Compare(ctx context.Context, terminal *term.Terminal, pathA, pathB string) error {
	a, errA := readScores(ctx, pathA)
	b, errB := readScores(ctx, pathB)
	if err := cmp.Or(errA, errB); err != nil {
		return exit.BadInput(err)
	}
	c := compareScores(a, b)
	if c.Tasks == 0 {
		return exit.BadInput(fmt.Errorf("%s and %s have no scored task in common", pathA, pathB))
	}
	terminal.Notef("Over %s, pass@1 goes from %.4g to %.4g: %d better, %d worse.", term.Plural(c.Tasks, "task"), c.A, c.B, len(c.Better), len(c.Worse))
	return terminal.PrintJSON(c)
}
