package jobs

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"reflect"
	"strconv"
	"time"
)

// Limits bounds a job. A zero field takes its default.
type Limits struct {
	WallSeconds      Amount `json:"wall_seconds,omitzero"`
	CPUSeconds       Amount `json:"cpu_seconds,omitzero"`
	CompileSeconds   Amount `json:"compile_seconds,omitzero"`
	SetupSeconds     Amount `json:"setup_seconds,omitzero"`
	TotalSeconds     Amount `json:"total_seconds,omitzero"`
	CPUs             Amount `json:"cpus,omitzero"`
	MemoryMB         Count  `json:"memory_mb,omitzero"`
	CompileMemoryMB  Count  `json:"compile_memory_mb,omitzero"`
	DiskMB           Count  `json:"disk_mb,omitzero"`
	Pids             Count  `json:"pids,omitzero"`
	OutputBytes      Count  `json:"output_bytes,omitzero"`
	TotalOutputBytes Count  `json:"total_output_bytes,omitzero"`
}

// Amount is a limit that may be fractional.
type Amount float64

// Count is a limit that is a whole number.
type Count int64

// Duration returns the amount as a number of seconds. A positive amount never rounds to zero, which would mean no
// limit.
func (a Amount) Duration() time.Duration {
	if a > 0 && a < 1e-9 {
		return time.Nanosecond
	}
	return time.Duration(float64(a) * float64(time.Second))
}

// Bytes returns the number of bytes in c mebibytes.
func (c Count) Bytes() int64 { return int64(c) << 20 }

var (
	errQuotedNumber = errors.New("must be a number, not a string; write it without quotes or a unit")
	errHugeNumber   = errors.New("is above every maximum; leave it out for the default")
)

// UnmarshalJSON refuses zero, which would otherwise be taken for the default.
func (a *Amount) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if bytes.HasPrefix(data, []byte(`"`)) {
		return errQuotedNumber
	}
	value, err := strconv.ParseFloat(string(data), 64)
	if math.IsInf(value, 1) {
		return errHugeNumber
	}
	if err != nil || value <= 0 {
		return errors.New("must be a number above 0; leave it out for the default")
	}
	*a = Amount(value)
	return nil
}

// UnmarshalJSON refuses zero, and takes 256.0 for 256.
func (c *Count) UnmarshalJSON(data []byte) error {
	var amount Amount
	if err := amount.UnmarshalJSON(data); errors.Is(err, errQuotedNumber) || errors.Is(err, errHugeNumber) {
		return err
	} else if err != nil || float64(amount) != math.Trunc(float64(amount)) {
		return errors.New("must be a whole number above 0; leave it out for the default")
	}
	*c = Count(min(amount, 1<<53))
	return nil
}

// defaultLimits leaves out the two defaults that follow from others.
var defaultLimits = Limits{
	WallSeconds: 30, CompileSeconds: 60, SetupSeconds: 600, CPUs: 1,
	MemoryMB: 2048, CompileMemoryMB: 2048, DiskMB: 500, Pids: 256,
	OutputBytes: 8 << 20, TotalOutputBytes: 64 << 20,
}

// minimumLimits are the least with which a program can start at all.
var minimumLimits = Limits{CPUs: 0.1, MemoryMB: 16, CompileMemoryMB: 16}

// DefaultMaximums are the most that a job may ask for, unless the operator says otherwise.
var DefaultMaximums = Limits{
	WallSeconds: 3600, CPUSeconds: 8 * 3600, CompileSeconds: 600, SetupSeconds: 3600, TotalSeconds: 4 * 3600,
	CPUs: 8, MemoryMB: 16384, CompileMemoryMB: 16384, DiskMB: 20480, Pids: 4096,
	OutputBytes: 64 << 20, TotalOutputBytes: 128 << 20,
}

// Over returns l with its zero fields taken from base.
func (l Limits) Over(base Limits) Limits {
	fillZeroFields(&l, &base)
	return l
}

// Resolve returns the limits with their defaults filled in. A default is lowered to its maximum, but a limit that
// is set above its maximum or below its minimum is a *FieldError. A zero field of maximums takes its value from
// DefaultMaximums.
func (l Limits) Resolve(maximums Limits) (Limits, error) {
	maximums = maximums.Over(DefaultMaximums)
	requested, least, most := reflect.ValueOf(l), reflect.ValueOf(minimumLimits), reflect.ValueOf(maximums)
	for i := range requested.NumField() {
		value, field := number(requested.Field(i)), "limits."+jsonName(requested.Type().Field(i))
		switch {
		case value == 0:
		case value > number(most.Field(i)):
			return l, fieldError(field, "%s is above the maximum of %s; ask for no more than that", plain(value), plain(number(most.Field(i))))
		case !(value >= number(least.Field(i))):
			return l, fieldError(field, "%s is below the minimum of %s; ask for at least that", plain(value), plain(number(least.Field(i))))
		}
	}

	l = l.Over(defaultLimits).atMost(maximums)
	l.CPUSeconds = cmp.Or(l.CPUSeconds, l.WallSeconds*l.CPUs)
	l.TotalSeconds = cmp.Or(l.TotalSeconds, max(600, l.WallSeconds))
	return l.atMost(maximums), nil
}

func (l Limits) atMost(maximums Limits) Limits {
	limits, most := reflect.ValueOf(&l).Elem(), reflect.ValueOf(maximums)
	for i := range limits.NumField() {
		if number(limits.Field(i)) > number(most.Field(i)) {
			limits.Field(i).Set(most.Field(i))
		}
	}
	return l
}

func number(limit reflect.Value) float64 {
	if limit.CanInt() {
		return float64(limit.Int())
	}
	return limit.Float()
}

func plain(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
