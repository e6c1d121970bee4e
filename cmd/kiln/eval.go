package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/score"
	"example.com/kiln/cmd/kiln/internal/term"
)

func newEvalCommand(terminal *term.Terminal) *cobra.Command {
	var config score.Config
	target := remote.NewTarget(terminal, version())
	cmd := &cobra.Command{
		Use:   "eval --problems FILE --samples FILE",
		Short: "Score samples against a benchmark, as pass@k",
		Long: `Run each sample against its problem's tests, and print pass@k as one JSON object.

Problems: HumanEval, MBPP, EvalPlus, HumanEvalPack, MultiPL-E, MBXP, BigCodeBench,
CRUXEval, LiveCodeBench, APPS, TACO, CodeContests or Kattis packages, as they are
shipped. Samples: a task's id with completion, solution, response, messages or a
list of them. Files are JSON Lines, JSON or Parquet, or directories of those.
Run the same command again to resume.

Exit 0: every sample was scored. 1: kiln failed to run some, and the score
leaves them out. 2: bad input, and nothing was submitted.`,
		Example: `  kiln eval --problems examples/eval/problems.jsonl --samples examples/eval/samples.jsonl --out results.jsonl
  kiln eval --problems HumanEval.jsonl.gz --samples chat.jsonl --strip-fences -k 1,10 --by model
  kiln eval --problems BigCodeBench.parquet --reference`,
		Args: cobra.NoArgs,
		RunE: runE(func(ctx context.Context, _ []string) error { return config.Run(ctx, terminal, target) }),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&config.ProblemFiles, "problems", nil, "the benchmark's `FILE`; repeat it for a benchmark in several")
	flags.StringArrayVar(&config.SampleFiles, "samples", nil, "the `FILE` of samples; repeat it to score several together")
	flags.IntSliceVarP(&config.Ks, "k", "k", nil, "the values of k (default 1,10,100, as far as the samples go)")
	flags.StringVar(&config.ResultsFile, "out", "", "the `FILE` for each sample's result (default SAMPLES_results.jsonl, after the last file of samples)")
	flags.BoolVar(&config.Options.StripFences, "strip-fences", false, "take each sample's code from what follows its thinking, and out of its Markdown fences")
	flags.BoolVar(&config.Options.PromptOpensThinking, "prompt-opens-thinking", false, "with --strip-fences: the prompt ended in <think>, so a sample that never closes it fails")
	flags.BoolVar(&config.RequireAll, "require-all", false, "refuse to score if a problem has no sample")
	flags.Float64Var(&config.Options.TimeoutSeconds, "timeout", 0, "wall `SECONDS` for a sample, or for each of its cases (default: CPU time to suit the benchmark)")
	flags.Int64Var((*int64)(&config.Options.MemoryMB), "memory-mb", 0, "memory for each sample (default: the problem's or the server's)")
	flags.StringVar(&config.Options.Image, "image", "", "a registered image, in place of the benchmark's")
	flags.BoolVar(&config.Options.References, "reference", false, "score the problems' own solutions, in place of --samples")
	flags.StringArrayVar(&config.Options.By, "by", nil, "also give the score for each value of this `FIELD` of the samples or the problems; repeatable")
	flags.StringVar((*string)(&config.Options.Predict), "predict", "", "for CRUXEval, the `TASK`: input or output (default: told from the samples)")
	target.AddFlags(flags)
	cmd.AddCommand(newCompareCommand(terminal))
	return cmd
}

func newCompareCommand(terminal *term.Terminal) *cobra.Command {
	return &cobra.Command{
		Use:   "compare A.jsonl B.jsonl",
		Short: "Compare two results files, task by task",
		Long: `Print one JSON object: each file's pass@1 over the tasks that both have, the
difference with its 95% confidence interval, and the tasks that got better or worse.`,
		Example: "  kiln eval compare before_results.jsonl after_results.jsonl",
		Args:    cobra.ExactArgs(2),
		RunE:    runE(func(ctx context.Context, args []string) error { return score.Compare(ctx, terminal, args[0], args[1]) }),
	}
}
