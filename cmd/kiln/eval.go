package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/eval"
)

type evalCommand struct {
	term       *term.Terminal
	target     *remote.Target
	problems   []string
	samples    []string
	out        string
	ks         []int
	requireAll bool
	options    eval.Options
}

// defaultKs are human-eval's. Those that the samples are too few for are left out in silence.
var defaultKs = []int{1, 10, 100}

func newEvalCommand(terminal *term.Terminal) *cobra.Command {
	c := &evalCommand{term: terminal, target: remote.NewTarget(terminal, version())}
	cmd := &cobra.Command{
		Use:   "eval --problems FILE --samples FILE",
		Short: "Score samples against a benchmark, as pass@k",
		Long: `Run each sample against its problem's tests, and print pass@k as one JSON object.

Problems: HumanEval, MBPP, EvalPlus's -OriginFmt files, HumanEvalPack or
LiveCodeBench. Samples: task_id with completion or solution, or LiveCodeBench's
question_id with code_list. Run the same command again to resume.

Exit 0: every sample was scored. 1: kiln failed to run some, and the score
leaves them out. 2: bad input, and nothing was submitted.`,
		Example: `  kiln eval --problems examples/eval/problems.jsonl --samples examples/eval/samples.jsonl --out results.jsonl
  kiln eval --problems HumanEval.jsonl.gz --samples chat.jsonl --strip-fences -k 1,10`,
		Args: cobra.NoArgs,
		RunE: runE(c.run),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.problems, "problems", nil, "the benchmark's `FILE`; repeat it for a benchmark in several")
	flags.StringArrayVar(&c.samples, "samples", nil, "the `FILE` of samples; repeat it to score several together")
	flags.IntSliceVarP(&c.ks, "k", "k", nil, "the values of k (default 1,10,100, as far as the samples go)")
	flags.StringVar(&c.out, "out", "", "the `FILE` for each sample's result (default SAMPLES_results.jsonl, after the last file of samples)")
	flags.BoolVar(&c.options.StripFences, "strip-fences", false, "take each sample's code from what follows its thinking, and out of its Markdown fences")
	flags.BoolVar(&c.options.PromptOpensThinking, "prompt-opens-thinking", false, "with --strip-fences: the prompt ended in <think>, so a sample that never closes it fails")
	flags.BoolVar(&c.requireAll, "require-all", false, "refuse to score if a problem has no sample")
	flags.Float64Var(&c.options.TimeoutSeconds, "timeout", 0, "wall `SECONDS` for a sample, or for each of its cases (default: CPU time to suit the benchmark)")
	flags.Int64Var((*int64)(&c.options.Defaults.Limits.MemoryMB), "memory-mb", 0, "memory for each sample (default: the server's)")
	flags.StringVar(&c.options.Defaults.Image, "image", "", "a registered image, in place of the language's")
	c.target.AddFlags(flags)
	return cmd
}

func (c *evalCommand) checkFlags() error {
	switch timeout := c.options.TimeoutSeconds; {
	case len(c.problems) == 0 || len(c.samples) == 0:
		return errors.New("give both --problems and --samples")
	case c.options.PromptOpensThinking && !c.options.StripFences:
		return errors.New("--prompt-opens-thinking needs --strip-fences")
	case len(c.ks) > 0 && slices.Min(c.ks) < 1:
		return errors.New("-k takes numbers of 1 or more, as in -k 1,10")
	case timeout < 0 || math.IsNaN(timeout) || math.IsInf(timeout, 0) || c.options.Defaults.Limits.MemoryMB < 0:
		return errors.New("--timeout and --memory-mb take a number above 0")
	}
	return nil
}

func (c *evalCommand) run(ctx context.Context, _ []string) error {
	if err := c.checkFlags(); err != nil {
		return exit.BadInput(err)
	}
	plan, err := eval.Load(ctx, c.problems, c.samples, c.options)
	if err != nil {
		return exit.BadInput(err)
	}
	defer plan.Close()
	if err := c.warn(plan); err != nil {
		return exit.BadInput(err)
	}
	output, err := eval.OpenOutput(c.out, c.samples, c.problems)
	if err != nil {
		return exit.BadInput(fmt.Errorf("--out: %w", err))
	}
	defer output.Close()

	err = c.target.With(ctx, func(ctx context.Context, kiln *client.Client) error {
		server := eval.Server{Client: kiln}
		// A private stack has no URL here, and no cap on queued jobs either.
		if hasty, _ := c.target.NoRetryClient(); hasty != nil {
			defer hasty.Close()
			server.Hasty = hasty
		}
		bar := c.term.StartProgress(plan.Len())
		defer bar.Stop()
		return plan.Run(ctx, server, output.Journal, eval.Progress{
			Done:    func(count int) { bar.Set(count, "") },
			Waiting: c.term.NoteWaiting,
		})
	})
	if err == nil {
		err = output.Write(plan)
	}
	if err != nil {
		if output.Resumable() {
			c.term.Notef("Run the same command again to resume.")
		}
		return err
	}
	return c.report(plan, output.Path)
}

func (c *evalCommand) warn(plan *eval.Plan) error {
	if len(plan.Missing) > 0 {
		missing := fmt.Sprintf("no sample for %s: %s", term.Plural(len(plan.Missing), "problem"), eval.ListIDs(plan.Missing))
		if c.requireAll {
			return errors.New(missing)
		}
		c.term.Notef("kiln: %s; the score is over the rest", missing)
	}
	if plan.Fenced > 0 {
		c.term.Notef("kiln: Markdown fences or thinking in %s will be run as code; to take the code out, use --strip-fences", term.Plural(plan.Fenced, "sample"))
	}
	if plan.MayBeThinking > 0 {
		c.term.Notef("kiln: some samples close a thinking tag that they did not open, and no tag is in %s; "+
			"if those were cut off while thinking, use --prompt-opens-thinking to fail them", term.Plural(plan.MayBeThinking, "sample"))
	}
	return nil
}

func (c *evalCommand) report(plan *eval.Plan, path string) error {
	ks := c.ks
	if len(ks) == 0 {
		ks = defaultKs
	}
	score := plan.Score(ks)
	for _, k := range c.ks {
		if _, estimated := score.PassAt[k]; !estimated {
			c.term.Notef("kiln: pass@%d is left out: it needs %s scored for every problem", k, term.Plural(k, "sample"))
		}
	}
	var statuses []string
	for _, status := range slices.Sorted(maps.Keys(score.Statuses)) {
		statuses = append(statuses, fmt.Sprintf("%d %s", score.Statuses[status], status))
	}
	c.term.Notef("%d of %s passed (%s). Results: %s", score.Passed, term.Plural(score.Samples, "sample"), term.Printable(strings.Join(statuses, ", ")), term.Printable(path))
	if err := c.term.PrintJSON(score); err != nil || score.Unscored == 0 {
		return err
	}
	return fmt.Errorf("the score leaves out %s that kiln did not run to the end (%s or %s); run the same command again to score only those",
		term.Plural(score.Unscored, "sample"), jobs.StatusInfraError, jobs.StatusCancelled)
}
