package main

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// singleFlags each name one thing to read, write or act on, so that a second value cannot add to
// the first. Other flags with one value are settings, of which the last wins, as in most programs.
var singleFlags = []string{
	"alert-webhook", "artifacts", "batch", "from", "job", "languages-dir", "recipe",
	"role", "root", "state", "tag", "tenant", "tls-cert", "tls-key",
}

// guardRepeats keeps a repeated flag, of cmd or a command beneath it, from dropping a value.
func guardRepeats(cmd *cobra.Command) {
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
		guardRepeats(child)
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

// anyOf returns a glob that matches what any of globs does.
func anyOf(globs []string) string {
	if len(globs) < 2 {
		return strings.Join(globs, "")
	}
	alternatives := make([]string, len(globs))
	for i, glob := range globs {
		alternatives[i] = escapeCommas(path.Clean(glob))
	}
	return "{" + strings.Join(alternatives, ",") + "}"
}

// escapeCommas keeps the commas outside a glob's own braces from parting alternatives.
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

// repeated is a string flag that keeps each value that is not empty.
type repeated []string

func (r *repeated) Type() string { return "string" }

func (r *repeated) String() string { return strings.Join(*r, ", ") }

func (r *repeated) Set(text string) error {
	if text != "" {
		*r = append(*r, text)
	}
	return nil
}
