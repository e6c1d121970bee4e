// Command kiln runs untrusted code in sandboxes. It is the client, the server
// and the worker.
//
// This package has one file for each command, with its flags and its wiring. The work is done beneath internal/:
//
//	node      assembles an API, a worker or both, and picks the backend
//	remote    reaches a server, and follows jobs and batches
//	score     drives an eval
//	admin     does the operator's tasks on the database and the images
//	doctor    checks a host
//	mcp       serves the Model Context Protocol
//	term      writes all terminal output
//	cliflag   has what flags share
//	complete  completes command lines in a shell
//	exit      maps errors to exit codes
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/admin"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/complete"
	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/store"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	// With SIGPIPE caught, a closed pipe is a write error, and the command can clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(execute(ctx, &term.Terminal{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}, os.Args[1:]))
}

func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // As under nohup.
		return []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	}
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
}

// execute runs one command line and returns its exit code.
func execute(ctx context.Context, terminal *term.Terminal, args []string) int {
	root := newRootCommand(terminal)
	started := false
	root.SetArgs(args)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cliflag.ApplyVariables(cmd.Flags()); err != nil {
			return err
		}
		err := cmd.ValidateRequiredFlags()
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	terminal.ResetColour()
	if err != nil && !started {
		terminal.PrintError(err)
		terminal.Notef("See `%s --help`.", cmd.CommandPath())
		return exit.CodeBadInput
	}
	code, show := exit.Code(ctx, err)
	if show {
		terminal.PrintError(err)
	}
	return code
}

func newRootCommand(terminal *term.Terminal) *cobra.Command {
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
	root.SetIn(terminal.Stdin)
	root.SetOut(terminal.Stdout)
	root.SetErr(terminal.Stderr)
	root.SetVersionTemplate("kiln {{.Version}}\n")
	root.SetUsageTemplate(root.UsageTemplate() + "\nEvery flag has a variable: --data-dir is KILN_DATA_DIR. The flag wins.\n")

	addGroup(root, "Run code:", newRunCommand(terminal), newExecCommand(terminal), newEvalCommand(terminal), newTestCommand(terminal), newShellCommand(terminal), newMCPCommand(terminal))
	addGroup(root, "Work with a server:", newSubmitCommand(terminal), newStatusCommand(terminal), newResultsCommand(terminal),
		newLogsCommand(terminal), newCancelCommand(terminal), newAuditCommand(terminal), newSnapshotCommand(terminal), newWebhookCommand(terminal))
	addGroup(root, "Run a server:", newUpCommand(terminal), newServeCommand(terminal), newWorkerCommand(terminal), newMigrateCommand(terminal))
	addGroup(root, "Administer:", newDoctorCommand(terminal), newImageCommand(terminal), newRegistryCommand(terminal), newTenantCommand(terminal), newKeyCommand(terminal))
	root.AddCommand(newVersionCommand(terminal))
	complete.Add(root, terminal)
	cliflag.GuardRepeats(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// showHelp is the RunE of a command that only has subcommands. Without one, Cobra would not refuse an unknown subcommand.
func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// runE adapts a command's function to Cobra.
func runE(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) }
}

// clientCommand is the flags that all commands which work with a server share.
type clientCommand struct {
	term   *term.Terminal
	server remote.Server
	json   bool
}

// command adds those flags to cmd, and makes it call run with a client of the server.
func (c *clientCommand) command(cmd *cobra.Command, run func(ctx context.Context, kiln *client.Client, args []string) error) *cobra.Command {
	cmd.Flags().BoolVar(&c.json, "json", false, "print JSON, one object on each line")
	c.server.AddFlags(cmd.Flags())
	cmd.RunE = runE(func(ctx context.Context, args []string) error {
		return c.server.With(ctx, c.term, func(ctx context.Context, kiln *client.Client) error { return run(ctx, kiln, args) })
	})
	return cmd
}

// databaseCommand is the flags that all commands which work on the database share.
type databaseCommand struct {
	term     *term.Terminal
	database admin.Database
	json     bool
}

// group adds those flags and the subcommands to cmd.
func (d *databaseCommand) group(cmd *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	d.database.AddFlags(cmd.PersistentFlags())
	cmd.PersistentFlags().BoolVar(&d.json, "json", false, "print JSON, one object on each line")
	cmd.AddCommand(subcommands...)
	cmd.Args = cobra.NoArgs
	cmd.RunE = showHelp
	return cmd
}

// command makes cmd call run with the store.
func (d *databaseCommand) command(cmd *cobra.Command, run func(ctx context.Context, db *store.Store, args []string) error) *cobra.Command {
	cmd.RunE = runE(func(ctx context.Context, args []string) error {
		return d.database.With(ctx, func(db *store.Store) error { return run(ctx, db, args) })
	})
	return cmd
}
