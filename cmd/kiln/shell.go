package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
)

func newShellCommand(terminal *term.Terminal) *cobra.Command {
	var shell remote.Shell
	var env []string
	target := remote.NewTarget(terminal, version())
	cmd := &cobra.Command{
		Use:   "shell [flags] [SANDBOX] [-- COMMAND...]",
		Short: "Open a terminal in a held sandbox",
		Long: `Open a terminal in the held sandbox with the id SANDBOX, or in a new one that
is closed afterwards. It runs COMMAND, by default bash. If stdin is not a
terminal, it is passed to the command through a pipe.

A lost connection is made again by itself. To leave the command running, type
Enter, ~ and a full stop; --pid attaches to it again.

The exit code is the command's, or 128+N if signal N ended it.`,
		Example: `  kiln shell --user root --writable /
  kiln shell 0198c5de-7a30-7b61-8c4e-2f1d9a6b3e70
  kiln shell 0198c5de-7a30-7b61-8c4e-2f1d9a6b3e70 -- python3`,
	}
	sandboxFlags := pflag.NewFlagSet("sandbox", pflag.ContinueOnError)
	sandboxFlags.StringVar(&shell.Job.Language, "language", "", "use this language's image for a new sandbox")
	sandboxFlags.StringVar(&shell.Job.Image, "image", "", "a registered image for a new sandbox (default base)")
	sandboxFlags.StringArrayVar(&shell.Job.Writable, "writable", nil, "let a new sandbox change this `PATH` of the image, or with / all of it; may be repeated")
	sandboxFlags.StringSliceVar(&shell.Allow, "allow", nil, "the `HOSTS` that a new sandbox may reach")
	cliflag.AddLimits(sandboxFlags, &shell.Job.Limits, "", "a new sandbox's limits.%s")
	flags := cmd.Flags()
	flags.AddFlagSet(sandboxFlags)
	flags.StringVar(&shell.Process.User, "user", "", "run as root, or as this `USER` of the image")
	flags.StringVar(&shell.Process.Workdir, "workdir", "", "start in this `PATH` of the sandbox")
	flags.StringArrayVarP(&env, "env", "e", nil, "set `NAME=value` for the command; may be repeated")
	flags.IntVar(&shell.PID, "pid", 0, "attach to the live process `N` of SANDBOX, and start none")
	target.AddFlags(flags)

	cmd.RunE = runE(func(ctx context.Context, args []string) (err error) {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, shell.Process.Command = args[:dash], args[dash:]
		}
		switch {
		case len(args) > 1:
			return exit.BadInput(errors.New("name one sandbox, and put -- before a command"))
		case shell.PID != 0 && (len(args) == 0 || len(shell.Process.Command) > 0):
			return exit.BadInput(errors.New("--pid needs the id of a sandbox, and no command"))
		case len(args) == 1:
			shell.Sandbox = args[0]
			if name := firstChanged(sandboxFlags); name != "" {
				return exit.BadInput(fmt.Errorf("--%s is fixed when a sandbox is opened; leave it out, or name no sandbox", name))
			}
		}
		shell.Process.Env, err = cliflag.ParseEnv(env)
		if err != nil {
			return exit.BadInput(err)
		}
		return target.RunShell(ctx, shell)
	})
	return cmd
}

func firstChanged(flags *pflag.FlagSet) (name string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && name == "" {
			name = flag.Name
		}
	})
	return name
}
