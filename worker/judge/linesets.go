package judge

import (
	"bytes"
	"context"
	"crypto/sha256"
	"maps"
	"math"
	"slices"
	"strconv"
)

// diffLineSets is the rule of APPS's harness. Two outputs match if they have the same lines and each line the same
// tokens, in any order and however often. If they hold only numbers, those may be rounded to three places,
// or else be nearly equal line by line.
func diffLineSets(ctx context.Context, expected, actual []byte) *difference {
	first := diffLines(expected, actual, trimPythonSpace, bytes.Equal)
	asItIs := func(token []byte) (string, bool) { return string(token), true }
	if first == nil || nearlyEqualLines(expected, actual) || sameLineSets(ctx, expected, actual, asItIs) || sameLineSets(ctx, expected, actual, rounded) {
		return nil
	}
	return first
}

func parseFloat(token []byte) (float64, bool) {
	number, ok := parsePythonDecimal(token)
	if number.infinite {
		return math.Inf(map[bool]int{true: -1, false: 1}[number.negative]), ok
	}
	return number.float(), ok
}

func rounded(token []byte) (string, bool) {
	number, ok := parseFloat(token)
	if math.Abs(number) < 0.0005 {
		number = 0 // It would keep its sign.
	}
	return strconv.FormatFloat(number, 'f', 3, 64), ok
}

// nearlyEqualLines says whether each line that is not blank is one number, and close as for NumPy's allclose.
func nearlyEqualLines(expected, actual []byte) bool {
	const relative, absolute = 1e-5, 1e-8
	for {
		var want, got []byte
		want, expected = cutLine(bytes.TrimLeftFunc(expected, isPythonSpace), trimPythonSpace)
		got, actual = cutLine(bytes.TrimLeftFunc(actual, isPythonSpace), trimPythonSpace)
		if want == nil || got == nil {
			return want == nil && got == nil
		}
		a, aOK := parseFloat(want)
		b, bOK := parseFloat(got)
		if !aOK || !bOK || a != b && (math.IsInf(a, 0) || math.Abs(a-b) > absolute+relative*math.Abs(a)) {
			return false
		}
	}
}

// sameLineSets compares the sets of lines, each as the set of its tokens' forms. A token with no form matches nothing.
// It keeps no more of actual than expected has.
func sameLineSets(ctx context.Context, expected, actual []byte, form func([]byte) (string, bool)) bool {
	mostTokens := math.MaxInt
	longest := 0
	// visit gives each line that is not blank as a digest, and says whether it came to the end.
	visit := func(text []byte, take func([sha256.Size]byte) bool) bool {
		for line := range bytes.Lines(text) {
			tokens := map[string]bool{}
			for token := range bytes.FieldsFuncSeq(line, isPythonSpace) {
				name, ok := form(token)
				if tokens[name+" "] = true; !ok || len(tokens) > mostTokens {
					return false
				}
			}
			longest = max(longest, len(tokens))
			hash := sha256.New()
			for _, token := range slices.Sorted(maps.Keys(tokens)) {
				hash.Write([]byte(token))
			}
			if len(tokens) > 0 && (!take([sha256.Size]byte(hash.Sum(nil))) || ctx.Err() != nil) {
				return false
			}
		}
		return true
	}
	wanted, seen := map[[sha256.Size]byte]bool{}, map[[sha256.Size]byte]bool{}
	if !visit(expected, func(line [sha256.Size]byte) bool { wanted[line] = true; return true }) {
		return false
	}
	mostTokens = longest
	return visit(actual, func(line [sha256.Size]byte) bool { seen[line] = true; return wanted[line] }) && len(seen) == len(wanted)
}
