package cliflag

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// singleFlags are the flags that name one thing to read, write or act on. They refuse a second
// value, which would hide the first. Other flags with one value are settings, and the last value wins, as in most programs.
var singleFlags = []string{
	"alert-webhook", "artifacts", "batch", "bucket", "dockerfile", "from", "job", "languages-dir", "recipe",
	"role", "root", "snapshot", "state", "tag", "target", "tenant", "tls-cert", "tls-key",
}

// GuardRepeats makes sure that no flag of cmd or its subcommands drops an input when it is repeated.
func GuardRepeats(cmd *cobra.Command) {
	for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			if slices.Contains(singleFlags, flag.Name) {
				flag.Value = &single{Value: flag.Value}
			} else if flag.Name == "secret-keys" {
				flag.Value = &commaList{Value: flag.Value}
			}
		})
	}
	for _, child := range cmd.Commands() {
		GuardRepeats(child)
	}
}

// single is a flag that refuses a second, different value.
type single struct {
	pflag.Value
	given string
}

func (s *single) Set(text string) error {
	if s.given != "" && s.given != text {
		return fmt.Errorf("it takes one value, and %q was given already", s.given)
	}
	s.given = text
	return s.Value.Set(text)
}

// commaList is a flag whose one value is a list, to which each repeat adds.
type commaList struct {
	pflag.Value
	given []string
}

func (l *commaList) Set(text string) error {
	if text != "" {
		l.given = append(l.given, text)
	}
	return l.Value.Set(strings.Join(l.given, ","))
}

// JoinGlobs returns a glob that matches what any of globs does.
func JoinGlobs(globs []string) string {
	if len(globs) < 2 {
		return strings.Join(globs, "")
	}
	alternatives := make([]string, len(globs))
	for i, glob := range globs {
		alternatives[i] = escapeCommas(path.Clean(glob))
	}
	return "{" + strings.Join(alternatives, ",") + "}"
}

// escapeCommas escapes the commas outside a glob's own braces, which would otherwise separate alternatives.
func escapeCommas(glob string) string {
	var escaped strings.Builder
	depth, isEscaped := 0, false
	for _, char := range glob {
		switch {
		case isEscaped:
		case char == '{':
			depth++
		case char == '}':
			depth--
		case char == ',' && depth == 0:
			escaped.WriteByte('\\')
		}
		isEscaped = !isEscaped && char == '\\'
		escaped.WriteRune(char)
	}
	return escaped.String()
}

// Repeated is a string flag that keeps each value that is not empty.
type Repeated []string

func (r *Repeated) Type() string { return "string" }

func (r *Repeated) String() string { return strings.Join(*r, ", ") }

func (r *Repeated) Set(text string) error {
	if text != "" {
		*r = append(*r, text)
	}
	return nil
}
