// Package complete provides the completion command, and tells it what each argument and flag may be.
package complete

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/internal/cliflag"
	"example.com/kiln/cmd/kiln/internal/remote"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// Add adds the completion command to root, which must have all its other commands.
// What an argument or a flag's value may be is inferred from its placeholder in the help.
func Add(root *cobra.Command, terminal *term.Terminal) {
	root.InitDefaultCompletionCmd()
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Name() == "completion" {
			addCompletionExamples(cmd)
			// Without a RunE, a misspelt shell would print the help, for the shell to source, and exit with 0.
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
			return
		}
		if !cmd.HasSubCommands() {
			cmd.ValidArgsFunction = argumentCompletion(cmd.Use, terminal)
		}
		for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) {
				if complete := valueCompletion(flag); complete != nil {
					_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // It fails only if the flag has one already.
				}
			})
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(root)
}

func addCompletionExamples(cmd *cobra.Command) {
	cmd.Example = "  source <(kiln completion bash)"
	for _, shell := range cmd.Commands() {
		shell.Example = map[string]string{
			"bash": cmd.Example, "zsh": "  source <(kiln completion zsh)", "fish": "  kiln completion fish | source",
			"powershell": "  kiln completion powershell | Out-String | Invoke-Expression",
		}[shell.Name()]
	}
}

func words(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

var directories = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)

// valueCompletion returns nil for a flag that takes a file, or no value.
func valueCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	if choice, ok := flag.Value.(interface{ Choices() []string }); ok {
		return words(choice.Choices()...)
	}
	switch placeholder, _ := pflag.UnquoteUsage(flag); {
	case placeholder == "DIR":
		return directories
	case slices.Contains([]string{"", "FILE", "PATH", "GLOB"}, strings.ToUpper(placeholder)):
		return nil
	case flag.Name == "language":
		return builtInLanguages
	case flag.Name == "scopes":
		return words(string(store.ScopeSubmit), string(store.ScopeRead), string(store.ScopeAdmin))
	}
	return cobra.NoFileCompletions
}

func builtInLanguages(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if languages, err := jobs.LoadLanguages(""); err == nil {
		for _, language := range languages.All() {
			names = append(names, language.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// argumentCompletion returns nil for a command that takes files.
func argumentCompletion(use string, terminal *term.Terminal) cobra.CompletionFunc {
	_, arguments, _ := strings.Cut(use, " ")
	switch {
	case strings.HasPrefix(arguments, "--"), strings.HasPrefix(use, "revoke "):
	case strings.Contains(arguments, "FILE"), strings.Contains(arguments, "DIR"), strings.Contains(arguments, "REF"):
		return nil
	case strings.Trim(arguments, "[]") == "ID":
		return fromServer(terminal, func(ctx context.Context, kiln *client.Client, offer func(id, note string) bool) {
			for batch, err := range kiln.Batches(ctx) {
				if err != nil {
					return
				}
				wantsMore := offer(batch.ID, batch.Name+" "+string(batch.State))
				if !wantsMore {
					return
				}
			}
		})
	case arguments == "JOB":
		return fromServer(terminal, func(ctx context.Context, kiln *client.Client, offer func(id, note string) bool) {
			for job, err := range kiln.Jobs(ctx, client.JobFilter{}) {
				if err != nil {
					return
				}
				wantsMore := offer(job.ID, job.Name+" "+term.Outcome(&job))
				if !wantsMore {
					return
				}
			}
		})
	}
	return cobra.NoFileCompletions
}

// fromServer offers the newest ids that list finds. A server that is away or slow offers none.
func fromServer(terminal *term.Terminal, list func(ctx context.Context, kiln *client.Client, offer func(id, note string) bool)) cobra.CompletionFunc {
	const timeout, maxIDs = 2 * time.Second, 20
	return func(cmd *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		if err := cliflag.ApplyVariables(cmd.Flags()); err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		server := remote.Server{URL: cmd.Flag("url").Value.String(), Token: cmd.Flag("token").Value.String(), RetryFor: -1}
		_ = server.With(ctx, terminal, func(ctx context.Context, kiln *client.Client) error {
			list(ctx, kiln, func(id, note string) bool {
				ids = append(ids, cobra.CompletionWithDesc(term.Printable(id), term.Shorten(term.Printable(strings.TrimSpace(note)), 60)))
				return len(ids) < maxIDs
			})
			return nil
		})
		return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
