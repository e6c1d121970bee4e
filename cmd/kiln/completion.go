package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kiln/client"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// addCompletion teaches the shell each command's arguments and its flags' values, from their names in the help.
func addCompletion(root *cobra.Command, term *terminal) {
	root.InitDefaultCompletionCmd()
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Name() == "completion" {
			addCompletionExamples(cmd)
			cmd.RunE = showHelp // Without it, a misspelt shell would get the help to source, and exit code 0.
			return
		}
		if !cmd.HasSubCommands() {
			cmd.ValidArgsFunction = argumentCompletion(cmd.Use, term)
		}
		for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) {
				if complete := valueCompletion(flag); complete != nil {
					_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // It fails only for a second one.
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
	if choice, ok := flag.Value.(interface{ words() []string }); ok {
		return words(choice.words()...)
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
func argumentCompletion(use string, term *terminal) cobra.CompletionFunc {
	_, arguments, _ := strings.Cut(use, " ")
	switch {
	case strings.HasPrefix(arguments, "--"), strings.HasPrefix(use, "revoke "):
	case strings.Contains(arguments, "FILE"), strings.Contains(arguments, "DIR"), strings.Contains(arguments, "REF"):
		return nil
	case strings.Trim(arguments, "[]") == "ID":
		return fromServer(term, func(ctx context.Context, kiln *client.Client, offer func(id, note string) bool) {
			for batch, err := range kiln.Batches(ctx) {
				if err != nil || !offer(batch.ID, batch.Name+" "+string(batch.State)) {
					return
				}
			}
		})
	case arguments == "JOB":
		return fromServer(term, func(ctx context.Context, kiln *client.Client, offer func(id, note string) bool) {
			for job, err := range kiln.Jobs(ctx, client.JobFilter{}) {
				if err != nil || !offer(job.ID, job.Name+" "+outcome(&job)) {
					return
				}
			}
		})
	}
	return cobra.NoFileCompletions
}

// fromServer offers the newest ids that list finds. A server that is away or slow offers none.
func fromServer(term *terminal, list func(ctx context.Context, kiln *client.Client, offer func(id, note string) bool)) cobra.CompletionFunc {
	const patience, most = 2 * time.Second, 20
	return func(cmd *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 || applyVariables(cmd.Flags()) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), patience)
		defer cancel()
		server := remote{url: cmd.Flag("url").Value.String(), token: cmd.Flag("token").Value.String(), retryFor: -1}
		_ = server.with(ctx, term, func(ctx context.Context, kiln *client.Client) error {
			list(ctx, kiln, func(id, note string) bool {
				ids = append(ids, cobra.CompletionWithDesc(printable(id), shorten(printable(strings.TrimSpace(note)), 60)))
				return len(ids) < most
			})
			return nil
		})
		return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
