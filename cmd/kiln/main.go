// Command kiln runs untrusted code in sandboxes. It is the client, the server
// and the worker; this package holds their flags, wiring and terminal output.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	// A closed pipe must be an error that we clean up after, not a sudden end.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(execute(ctx, &terminal{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}, os.Args[1:]))
}

func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // As under nohup.
		return []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	}
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
}

// execute runs one command line and returns its exit code.
func execute(ctx context.Context, term *terminal, args []string) int {
	root, started := newRootCommand(term), false
	root.SetArgs(args)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := applyVariables(cmd.Flags()); err != nil {
			return err
		}
		err := cmd.ValidateRequiredFlags()
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	term.untint()
	if err != nil && !started {
		term.printError(err)
		term.notef("See `%s --help`.", cmd.CommandPath())
		return exitBadInput
	}
	return term.report(ctx, err)
}

func newRootCommand(term *terminal) *cobra.Command {
	root := &cobra.Command{
		Use:   "kiln",
		Short: "Run untrusted code in fresh sandboxes, in batches",
		Example: `  kiln run jobs.jsonl > results.jsonl    # on a private stack, unless KILN_URL is set
  kiln exec solution.py < input.txt
  kiln up                                # a service on this host`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(term.stdin)
	root.SetOut(term.stdout)
	root.SetErr(term.stderr)
	root.SetVersionTemplate("kiln {{.Version}}\n")
	root.SetUsageTemplate(root.UsageTemplate() + "\nEvery flag has a variable: --data-dir is KILN_DATA_DIR. The flag wins.\n")

	addGroup(root, "Run code:", newRunCommand(term), newExecCommand(term), newEvalCommand(term), newTestCommand(term), newMCPCommand(term))
	addGroup(root, "Work with a server:", newSubmitCommand(term), newStatusCommand(term), newResultsCommand(term),
		newLogsCommand(term), newCancelCommand(term), newAuditCommand(term), newWebhookCommand(term))
	addGroup(root, "Run a server:", newUpCommand(term), newServeCommand(term), newWorkerCommand(term), newMigrateCommand(term))
	addGroup(root, "Administer:", newDoctorCommand(term), newImageCommand(term), newTenantCommand(term), newKeyCommand(term))
	root.AddCommand(newVersionCommand(term))
	addCompletion(root, term)
	guardRepeats(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// showHelp runs a command that only holds others. Cobra checks the arguments of no command that it cannot run.
func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// runner is what a command does.
type runner func(ctx context.Context, args []string) error

func (r runner) cobra(cmd *cobra.Command, args []string) error { return r(cmd.Context(), args) }
