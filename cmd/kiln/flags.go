package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/pflag"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
)

func variableFor(flag string) string {
	return "KILN_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// allOrNone marks flags whose variables count only while none of those flags is on the command line.
const allOrNone = "kiln-all-or-none"

// applyVariables gives each flag that is not on the command line its variable's value.
func applyVariables(flags *pflag.FlagSet) error {
	marked := func(flag *pflag.Flag) bool { _, has := flag.Annotations[allOrNone]; return has }
	anyGiven := false
	flags.Visit(func(flag *pflag.Flag) { anyGiven = anyGiven || marked(flag) })
	var failures []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := variableFor(flag.Name)
		if value := os.Getenv(name); value != "" && !flag.Changed && (!anyGiven || !marked(flag)) {
			if err := flags.Set(flag.Name, value); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
	return errors.Join(failures...)
}

// addLimitFlags adds a flag for each limit, such as --max-wall-seconds for the
// prefix "max-". usage has a %s for the limit's name.
func addLimitFlags(flags *pflag.FlagSet, limits *jobs.Limits, prefix, usage string) {
	fields := reflect.ValueOf(limits).Elem()
	for field, value := range fields.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		flags.Var(limitValue{value}, prefix+strings.ReplaceAll(name, "_", "-"), fmt.Sprintf(usage, name))
	}
}

// limitValue is a jobs.Amount or a jobs.Count, read as a job's JSON is.
type limitValue struct{ field reflect.Value }

func (v limitValue) Type() string { return "N" }

func (v limitValue) String() string {
	if v.field.IsZero() {
		return "0"
	}
	return fmt.Sprint(v.field.Interface())
}

func (v limitValue) Set(text string) error {
	if err := json.Unmarshal([]byte(text), v.field.Addr().Interface()); err != nil {
		if v.field.CanInt() {
			return errors.New("must be a whole number above 0")
		}
		return errors.New("must be a number above 0")
	}
	return nil
}

// rangesValue is a flag that takes CIDR ranges or addresses, parted by commas or repeated.
type rangesValue struct{ ranges *[]netip.Prefix }

func (v rangesValue) Type() string { return "CIDR" }

func (v rangesValue) String() string { return strings.Trim(fmt.Sprint(*v.ranges), "[]") }

func (v rangesValue) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		addresses, err := egress.ParseRange(strings.TrimSpace(part))
		if err != nil {
			return errors.New("must be a range such as 10.0.0.0/8, or an address")
		}
		*v.ranges = append(*v.ranges, addresses)
	}
	return nil
}

// parseSettings reads the NAME=value settings of --env.
func parseSettings(settings []string) (map[string]string, error) {
	env := map[string]string{}
	for _, setting := range settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, fmt.Errorf("--env %s has no value; write NAME=value", setting)
		}
		env[name] = value
	}
	return env, nil
}

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	allowed []T
}

func oneOf[T ~string](value *T, initial T, allowed ...T) pflag.Value {
	*value = initial
	return choice[T]{value: value, allowed: allowed}
}

func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Type() string { return "name" }

func (c choice[T]) Set(text string) error {
	if !slices.Contains(c.allowed, T(text)) {
		return fmt.Errorf("must be one of %s", strings.Join(c.words(), ", "))
	}
	*c.value = T(text)
	return nil
}

func (c choice[T]) words() (words []string) {
	for _, allowed := range c.allowed {
		words = append(words, string(allowed))
	}
	return words
}

// moment is a flag that takes a time, which is local unless it says otherwise, or an age.
type moment struct{ at *time.Time }

func (m moment) Type() string { return "TIME" }

func (m moment) String() string { return localTime(*m.at) }

func (m moment) Set(text string) error {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*m.at = at
			return nil
		}
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		text = fmt.Sprintf("%dh", 24*days)
	}
	age, err := time.ParseDuration(text)
	if err != nil || age < 0 {
		return errors.New("must be a time such as 2026-01-31 or 2026-01-31T12:00:00Z, or an age such as 90m or 7d")
	}
	*m.at = time.Now().Add(-age)
	return nil
}
