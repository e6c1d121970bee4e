package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
)

func newExecCommand(terminal *term.Terminal) *cobra.Command {
	var program remote.Program
	target := remote.NewTarget(terminal, version())
	cmd := &cobra.Command{
		Use:   "exec [flags] FILE [ARG...]",
		Short: "Run one source file in a sandbox",
		Long: `Run one source file in a sandbox, and print its output as it comes. The file's
ending picks the language. Stdin, unless it is a terminal, is read to its end
and given to the program. All that follows FILE goes to the program.

The exit code is the program's; 128+N if signal N ended it; 124 on a timeout.`,
		Example: `  kiln exec hello.py
  kiln exec --wall-seconds 2 --memory-mb 256 solution.py --verbose < input.txt`,
		Args: cobra.MinimumNArgs(1),
		RunE: runE(func(ctx context.Context, args []string) error {
			program.Path, program.Args = args[0], args[1:]
			return target.RunProgram(ctx, program)
		}),
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&program.Job.Language, "language", "", "the language, if the file's ending does not say")
	flags.StringVar(&program.Job.Image, "image", "", "a registered image, in place of the language's")
	flags.StringVar(&program.Job.User, "user", "", "whom it runs as: job (the default), root, or a name or uid of the image")
	flags.StringArrayVar(&program.Job.Writable, "writable", nil, "a `DIR` of the image that it may change, or / for all of it; may be repeated")
	flags.StringArrayVarP(&program.Env, "env", "e", nil, "set `NAME=value` for the program; may be repeated")
	cliflag.AddLimits(flags, &program.Job.Limits, "", "the job's limits.%s")
	target.AddFlags(flags)
	return cmd
}
