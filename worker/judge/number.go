package judge

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"strings"

	"example.com/kiln/jobs"
)

// decimal is a number as it was written: digits × 10^exponent. It is never
// expanded, so a huge exponent costs nothing.
type decimal struct {
	negative bool
	// digits has no leading or trailing zeros. It is empty for zero.
	digits   string
	exponent int64
	// integer says that it was written with neither a point nor an exponent.
	integer  bool
	infinite bool
}

// parseDecimal reads a finite number: a sign, digits with a point among them, an exponent.
func parseDecimal(token []byte) (decimal, bool) {
	var d decimal
	mantissa := string(token)
	mantissa, d.negative = cutSign(mantissa)
	e := strings.IndexAny(mantissa, "eE")
	if e >= 0 {
		var err error
		d.exponent, err = strconv.ParseInt(mantissa[e+1:], 10, 61)
		if err != nil {
			return decimal{}, false
		}
		mantissa = mantissa[:e]
	}
	whole, fraction, hasPoint := strings.Cut(mantissa, ".")
	digits := whole + fraction
	if digits == "" || strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' }) {
		return decimal{}, false
	}
	d.integer = e < 0 && !hasPoint
	significant := strings.TrimRight(digits, "0")
	d.exponent += int64(len(digits) - len(significant) - len(fraction))
	d.digits = strings.TrimLeft(significant, "0")
	if d.digits == "" {
		d.negative, d.exponent = false, 0
	}
	return d, true
}

// parsePythonDecimal also reads the underscores and infinities that Python's Decimal does.
func parsePythonDecimal(token []byte) (decimal, bool) {
	token = bytes.ReplaceAll(token, []byte("_"), nil)
	if word, negative := cutSign(string(token)); strings.EqualFold(word, "inf") || strings.EqualFold(word, "infinity") {
		return decimal{negative: negative, infinite: true}, true
	}
	return parseDecimal(token)
}

func cutSign(text string) (rest string, negative bool) {
	rest, negative = strings.CutPrefix(text, "-")
	if negative {
		return rest, true
	}
	return strings.TrimPrefix(text, "+"), false
}

func (d decimal) equal(other decimal) bool {
	other.integer = d.integer
	return d == other
}

// sameNumber says whether both tokens are numbers, and equal or within the tolerance.
func (r Rule) sameNumber(expected, actual []byte) bool {
	want, wantOK := parseDecimal(expected)
	got, gotOK := parseDecimal(actual)
	return wantOK && gotOK && (want.equal(got) || r.Tolerance != nil && within(want, got, *r.Tolerance, r.ToleranceKind))
}

func within(want, got decimal, tolerance float64, kind jobs.ToleranceKind) bool {
	absolute := kind != jobs.ToleranceRelative
	relative := !absolute || kind != jobs.ToleranceAbsolute && (!want.integer || !got.integer)
	// A relative distance is the same at any scale, so large numbers need not be written out.
	if excess := want.exponent + int64(len(want.digits)) - 1; relative && excess > 0 {
		want.exponent -= excess
		if got.digits != "" {
			got.exponent -= excess
		}
	}

	// Floating point decides, unless the distance is within its rounding error of the bound.
	a, b, bound := want.float(), got.float(), tolerance
	if !absolute {
		bound *= math.Abs(a)
	} else if relative {
		bound *= max(1, math.Abs(a))
	}
	margin, floatError := bound-math.Abs(a-b), (math.Abs(a)+math.Abs(b)+bound)*1e-15+1e-300
	if math.Abs(margin) > floatError {
		return margin > 0
	}

	x, y := want.exact(), got.exact()
	limit, ok := new(big.Rat).SetString(strconv.FormatFloat(tolerance, 'g', -1, 64))
	if x == nil || y == nil || !ok {
		return false
	}
	distance := new(big.Rat).Abs(new(big.Rat).Sub(x, y))
	relativeLimit := new(big.Rat).Mul(limit, new(big.Rat).Abs(x))
	return absolute && distance.Cmp(limit) <= 0 || relative && distance.Cmp(relativeLimit) <= 0
}

// float returns the nearest float, or an infinity.
func (d decimal) float() float64 {
	value, _ := strconv.ParseFloat(d.String(), 64) // The only possible error is an overflow.
	return value
}

// exact returns nil for a number too long to write out cheaply.
func (d decimal) exact() *big.Rat {
	const maxDigits = 2000
	if int64(len(d.digits))+max(d.exponent, -d.exponent) > maxDigits {
		return nil
	}
	value, _ := new(big.Rat).SetString(d.String())
	return value
}

func (d decimal) String() string {
	text := "0." + d.digits + "0e" + strconv.FormatInt(d.exponent+int64(len(d.digits)), 10)
	if d.negative {
		return "-" + text
	}
	return text
}
