// Package score drives `kiln eval`. It reads the files of problems and samples,
// submits the jobs that package eval makes of them, keeps a journal from which an
// interrupted run resumes, and writes the results and the score.
package score

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/eval"
)

// Config says what to score.
type Config struct {
	ProblemFiles, SampleFiles []string
	// ResultsFile gets each sample's result. If it is empty, the name comes from the last file of samples.
	ResultsFile string
	// Ks are the values of k to estimate pass@k for.
	Ks []int
	// RequireAll refuses to score if a problem has no sample.
	RequireAll bool
	Options    Options
}

// defaultKs are human-eval's. Those that the samples are too few for are left out in silence.
var defaultKs = []int{1, 10, 100}

// Run scores the samples on the target, and prints the score.
func (c *Config) Run(ctx context.Context, terminal *term.Terminal, target *remote.Target) error {
	if err := c.check(); err != nil {
		return exit.BadInput(err)
	}
	plan, err := loadPlan(ctx, c.ProblemFiles, c.SampleFiles, c.Options)
	if err != nil {
		return exit.BadInput(err)
	}
	defer plan.close()
	if err := c.warn(terminal, plan); err != nil {
		return exit.BadInput(err)
	}
	output, err := openOutput(c.ResultsFile, c.SampleFiles, c.ProblemFiles)
	if err != nil {
		return exit.BadInput(fmt.Errorf("--out: %w", err))
	}
	defer output.close()

	err = target.With(ctx, func(ctx context.Context, kiln *client.Client) error {
		noRetry, err := target.NoRetryClient()
		if err != nil {
			return err
		}
		if noRetry != nil {
			defer noRetry.Close()
		}
		bar := terminal.StartProgress(len(plan.samples))
		defer bar.Stop()
		r := &run{plan: plan, kiln: kiln, noRetry: noRetry, journal: output.journal, term: terminal, bar: bar}
		return r.runAll(ctx)
	})
	if err == nil {
		err = output.write(plan)
	}
	if err != nil {
		if output.resumable() {
			terminal.Notef("Run the same command again to resume.")
		}
		return err
	}
	return c.report(terminal, plan, output.path)
}

func (c *Config) check() error {
	switch timeout := c.Options.TimeoutSeconds; {
	case len(c.ProblemFiles) == 0 || len(c.SampleFiles) == 0 && !c.Options.References:
		return errors.New("give both --problems and --samples, or --reference in place of --samples")
	case len(c.SampleFiles) > 0 && c.Options.References:
		return errors.New("--reference scores the problems' own solutions, so it cannot go with --samples")
	case !slices.Contains([]eval.Prediction{"", eval.PredictInput, eval.PredictOutput}, c.Options.Predict):
		return errors.New("--predict takes input or output")
	case c.Options.PromptOpensThinking && !c.Options.StripFences:
		return errors.New("--prompt-opens-thinking needs --strip-fences")
	case len(c.Ks) > 0 && slices.Min(c.Ks) < 1:
		return errors.New("-k takes numbers of 1 or more, as in -k 1,10")
	case timeout < 0 || math.IsNaN(timeout) || math.IsInf(timeout, 0) || c.Options.MemoryMB < 0:
		return errors.New("--timeout and --memory-mb take a number above 0")
	}
	return nil
}

func (c *Config) warn(terminal *term.Terminal, plan *plan) error {
	if len(plan.missing) > 0 {
		missing := fmt.Sprintf("no sample for %s: %s", term.Plural(len(plan.missing), "problem"), listIDs(plan.missing))
		if c.RequireAll {
			return errors.New(missing)
		}
		terminal.Notef("kiln: %s; the score is over the rest", missing)
	}
	if c.Options.Predict == "" && strings.Contains(plan.setName(), "CRUXEval") {
		terminal.Notef("kiln: scoring CRUXEval's task %s; --predict chooses", plan.options.Predict)
	}
	if plan.fenced > 0 {
		terminal.Notef("kiln: Markdown fences or thinking in %s will be run as code; to take the code out, use --strip-fences", term.Plural(plan.fenced, "sample"))
	}
	if plan.mayBeThinking > 0 {
		terminal.Notef("kiln: some samples close a thinking tag that they did not open, and no tag is in %s; "+
			"if those were cut off while thinking, use --prompt-opens-thinking to fail them", term.Plural(plan.mayBeThinking, "sample"))
	}
	return nil
}

func (c *Config) report(terminal *term.Terminal, plan *plan, path string) error {
	ks := c.Ks
	if len(ks) == 0 {
		ks = defaultKs
	}
	score := plan.totals(ks)
	for _, k := range c.Ks {
		if _, estimated := score.PassAt[k]; !estimated {
			terminal.Notef("kiln: pass@%d is left out: it needs %s scored for every problem", k, term.Plural(k, "sample"))
		}
	}
	terminal.Notef("%d of %s passed (%s). Results: %s", score.Passed, term.Plural(score.Samples, "sample"), listCounts(score.Statuses), term.Printable(path))
	if len(score.Causes) > 0 {
		terminal.Notef("Failures by cause: %s.", listCounts(score.Causes))
	}
	if count := score.Causes["missing_module"]; count > 0 {
		terminal.Notef("kiln: %s failed on a module that the image lacks (%s); --image chooses another, such as science",
			term.Plural(count, "sample"), listCounts(score.MissingModules))
	}
	if err := terminal.PrintJSON(score); err != nil {
		return err
	}
	if score.Unscored == 0 {
		return nil
	}
	return fmt.Errorf("the score leaves out %s that kiln did not run to the end (%s or %s); run the same command again to score only those",
		term.Plural(score.Unscored, "sample"), jobs.StatusInfraError, jobs.StatusCancelled)
}

// listCounts gives the commonest first, and no more than a line's worth.
func listCounts[Name ~string](counts map[Name]int) string {
	const most = 12
	names := slices.SortedFunc(maps.Keys(counts), func(a, b Name) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	var parts []string
	for _, name := range names[:min(len(names), most)] {
		parts = append(parts, fmt.Sprintf("%d %.60s", counts[name], name))
	}
	if len(names) > most {
		parts = append(parts, "and others")
	}
	return term.Printable(strings.Join(parts, ", "))
}
