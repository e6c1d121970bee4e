// Package cliflag has what the commands' flags share: their environment
// variables, the types of their values, and the rules for repeating them.
package cliflag

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// Variable returns the name of a flag's environment variable: --data-dir has KILN_DATA_DIR.
func Variable(flag string) string {
	return "KILN_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

const groupAnnotation = "kiln-variable-group"

// GroupVariables makes the flags so far a group. If any of them is on the command line, the variables of all are ignored.
func GroupVariables(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{groupAnnotation: nil} })
}

func isGrouped(flag *pflag.Flag) bool {
	_, grouped := flag.Annotations[groupAnnotation]
	return grouped
}

// ApplyVariables gives each flag that is not on the command line its variable's value.
func ApplyVariables(flags *pflag.FlagSet) error {
	groupGiven := false
	flags.Visit(func(flag *pflag.Flag) { groupGiven = groupGiven || isGrouped(flag) })
	var failures []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := Variable(flag.Name)
		value := os.Getenv(name)
		if value == "" || flag.Changed || groupGiven && isGrouped(flag) {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
	})
	return errors.Join(failures...)
}

// ParseEnv reads the NAME=value settings of --env.
func ParseEnv(settings []string) (map[string]string, error) {
	env := map[string]string{}
	for _, setting := range settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, fmt.Errorf("the variable %s has no value; write NAME=value", setting)
		}
		env[name] = value
	}
	return env, nil
}

// ReadSecrets returns the values of the named variables. Secrets come from the environment because other users can read a command line.
func ReadSecrets(names []string) (map[string]string, error) {
	var values map[string]string
	for _, name := range names {
		value, set := os.LookupEnv(name)
		if !set {
			name, _, _ = strings.Cut(name, "=")
			return nil, fmt.Errorf("a secret is named by a variable that holds it, and %s is not set", name)
		}
		if values == nil {
			values = map[string]string{}
		}
		values[name] = value
	}
	return values, nil
}
