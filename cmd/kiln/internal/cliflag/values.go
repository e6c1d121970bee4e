package cliflag

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/pflag"

	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
)

// AddLimits adds a flag for each limit, such as --max-wall-seconds for the
// prefix "max-". usage has a %s for the limit's name.
func AddLimits(flags *pflag.FlagSet, limits *jobs.Limits, prefix, usage string) {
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

// Ranges returns a flag value that takes CIDR ranges or addresses, separated by commas or repeated.
func Ranges(ranges *[]netip.Prefix) pflag.Value { return rangesValue{ranges} }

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

type choice[T ~string] struct {
	value   *T
	allowed []T
}

// OneOf sets value to initial, and returns a flag value that takes one of the allowed words.
func OneOf[T ~string](value *T, initial T, allowed ...T) pflag.Value {
	*value = initial
	return choice[T]{value: value, allowed: allowed}
}

func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Type() string { return "name" }

func (c choice[T]) Set(text string) error {
	if !slices.Contains(c.allowed, T(text)) {
		return fmt.Errorf("must be one of %s", strings.Join(c.Choices(), ", "))
	}
	*c.value = T(text)
	return nil
}

// Choices lets shell completion offer the allowed words.
func (c choice[T]) Choices() (words []string) {
	for _, allowed := range c.allowed {
		words = append(words, string(allowed))
	}
	return words
}

// Time returns a flag value that takes a time or an age. A time without a zone is local.
func Time(at *time.Time) pflag.Value { return timeValue{at} }

type timeValue struct{ at *time.Time }

func (v timeValue) Type() string { return "TIME" }

func (v timeValue) String() string { return term.LocalTime(*v.at) }

func (v timeValue) Set(text string) error {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*v.at = at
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
	*v.at = time.Now().Add(-age)
	return nil
}
