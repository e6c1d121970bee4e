package judge

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

var (
	lines    = Rule{}
	exact    = Rule{Compare: jobs.CompareExact}
	tokens   = Rule{Compare: jobs.CompareTokens}
	decimals = Rule{Compare: jobs.CompareDecimalLines}
)

func tolerance(t float64) Rule { return Rule{Tolerance: &t} }

func (r Rule) sameStdout(ctx context.Context, expected, actual []byte) (string, bool) {
	sentence, place := r.Stdout(ctx, expected, actual)
	if place != nil {
		for text, e := range map[*[]byte]jobs.Excerpt{&expected: place.Expected, &actual: place.Actual} {
			if !bytes.HasSuffix((*text)[:e.Offset], e.Before) || !bytes.HasPrefix((*text)[e.Offset:], slices.Concat(e.Differing, e.After)) {
				panic(fmt.Sprintf("%+v is not at its offset", e))
			}
		}
	}
	return sentence, sentence == ""
}

func TestAMismatchIsWhereTheRuleSaysItIs(t *testing.T) {
	show := func(e jobs.Excerpt) string {
		return fmt.Sprintf("%d:%d %s[%s]%s", e.Line, e.Offset, e.Before[max(0, len(e.Before)-4):], e.Differing, e.After)
	}
	long := strings.Repeat("x\n", 200_000)
	for _, c := range []comparison{
		{lines, "a \nb c\nd", "a\r\nb x\nd", "2:5  \nb [c]\nd | 2:5 \r\nb [x]\nd"},
		{lines, long + "1", long + "2", "200001:400000 x\nx\n[1] | 200001:400000 x\nx\n[2]"},
		{lines, "a", "a\u00a0", "1:1 a[] | 1:1 a[\u00a0]"},
		{lines, "é", "è", "1:0 [é] | 1:0 [è]"},
		{lines, "a\xfe", "a\xff", "1:1 a[\xfe] | 1:1 a[\xff]"},
		{lines, "1\n2", "1\n", "2:2 1\n[2] | 1:1 1[]\n"},
		{exact, "a\n", "a", "1:1 a[\n] | 1:1 a[]"},
		{decimals, "\n\n 1\n 2", "1.0\n3", "4:6  1\n [2] | 2:4 1.0\n[3]"},
		{tolerance(0.1), "1.0 25", "1.05\n26 x", "1:4 1.0 [25] | 2:5 .05\n[26] x"},
		{Rule{IgnoreCase: true}, "Yes A", "YES B", "1:4 Yes [A] | 1:4 YES [B]"},
	} {
		_, place := c.rule.Stdout(t.Context(), []byte(c.expected), []byte(c.actual))
		if got := show(place.Expected) + " | " + show(place.Actual); got != c.difference {
			t.Errorf("%.40q against %.40q: %q, want %q", c.actual, c.expected, got, c.difference)
		}
	}
}

type comparison struct {
	rule                         Rule
	expected, actual, difference string
}

func (c comparison) check(t *testing.T, compare func(Rule, context.Context, []byte, []byte) (string, bool)) {
	t.Helper()
	difference, ok := compare(c.rule, t.Context(), []byte(c.expected), []byte(c.actual))
	if difference != c.difference || ok != (c.difference == "") {
		t.Errorf("%.80q against %.80q: %q, %v; want %q", c.actual, c.expected, difference, ok, c.difference)
	}
}

func TestStdout(t *testing.T) {
	long := strings.Repeat("é", 100)
	for _, c := range []comparison{
		{lines, "1 2\r\n3", "1 2 \n3\n\n", ""},
		{lines, "", " \n\n", ""},
		{lines, "a\nb", "a\n b", `Line 2: expected "b", got " b".`},
		{lines, "a\nb", "a\n\nb", `Line 2: expected "b", got "".`},
		{lines, "7\n", "", `Line 1: expected "7", but the output ended.`},
		{lines, "7", "7\n8", `Line 2: expected no more output, got "8".`},
		{lines, "ok", "ok\xc3\x1b[2J", `Line 1: expected "ok", got "ok\xc3\x1b[2J".`},
		{lines, long + "a", long + "b", `Line 1: expected …"ééééééééééa", got …"ééééééééééb".`},
		{exact, "a\nb\n", "a\nb", `Line 2: expected "b\n", got "b".`},
		{exact, "a\n", "a\n\n", `Line 2: expected no more output, got "\n".`},
		{tokens, "1 2\n3", " 1\n2\t3 ", ""},
		{tokens, "1\n2", "1 2.0", `Token 2, on line 2: expected "2", got "2.0".`},
		{tokens, "1", "1 2", `Token 2: expected no more output, got "2".`},

		{decimals, "\n 1.50  2\nYes", "1.5 +2e0\n Yes\u00a0\n", ""},
		{decimals, "0 1000 inf", "-0.0 1_000 Infinity", ""},
		{decimals, "nan", "nan", ""},
		{decimals, "nan 1", "nan 1.0", `Line 1: expected "nan 1", got "nan 1.0".`},
		{decimals, "x 1", "x 1.0", `Line 1: expected "x 1", got "x 1.0".`},
		{decimals, "a b", "a  b", `Line 1: expected "a b", got "a  b".`},
		{decimals, "1 2", "1\n2", `Line 1: expected "1 2", got "1".`},
		{decimals, "50000000000000000", "50000000000000001", `Line 1: expected "50000000000000000", got "50000000000000001".`},

		{tolerance(1e-6), "x 0.3", "x 0.30000000000000004", ""},
		{tolerance(1e-6), "2000000000.0", "2000000001", ""},
		{tolerance(1e-6), "0", "1e-999999999", ""},
		{tolerance(1e-6), "1.0e400", "1.0000001e400", ""},
		{tolerance(1e-6), "1e999999999", "1.0000001e999999999", ""},
		{tolerance(0.1), "0.7", "0.8", ""},
		{tolerance(2), "100", "102", ""},
		{tolerance(0), "1", "1.000", ""},
		{tolerance(0.1), "0.7", "0.80000000000000001", `Token 1, on line 1: expected "0.7", got "0.80000000000000001".`},
		{tolerance(1e-6), "9007199254740993", "9007199254740992", `Token 1, on line 1: expected "9007199254740993", got "9007199254740992".`},
		{tolerance(1e-6), "0.3", "nan", `Token 1, on line 1: expected "0.3", got "nan".`},
		{tolerance(1e-6), "1e308", "inf", `Token 1, on line 1: expected "1e308", got "inf".`},
		{tolerance(1e-6), "1", "1e999999999", `Token 1, on line 1: expected "1", got "1e999999999".`},
		{tolerance(1e-6), "16", "0x10", `Token 1, on line 1: expected "16", got "0x10".`},
	} {
		c.check(t, Rule.sameStdout)
	}
}

func TestLooserRules(t *testing.T) {
	anyCase, sets := Rule{IgnoreCase: true}, Rule{Compare: jobs.CompareLineSets}
	absolute := Rule{Tolerance: new(0.1), ToleranceKind: jobs.ToleranceAbsolute}
	relative := Rule{Tolerance: new(0.1), ToleranceKind: jobs.ToleranceRelative}
	for _, c := range []comparison{
		{anyCase, "Yes", "YES\n", ""},
		{anyCase, "É", "é", `Line 1: expected "É", got "é".`},
		{Rule{IgnoreCase: true, Tolerance: new(0.1)}, "Case 1", "CASE 1.05", ""},

		{sets, "a b\nc", "c\n\nb a a\nc", ""},
		{sets, "0.3331 2", "2.0 0.333", ""},
		{sets, "1000000", "1000001", ""},
		{sets, "a b\nc", "a\nb c", `Line 1: expected "a b", got "a".`},
		{sets, "a\nb", "a", `Line 2: expected "b", but the output ended.`},
		{sets, "a", "a\nb", `Line 2: expected no more output, got "b".`},
		{sets, "1", "", `Line 1: expected "1", but the output ended.`},
		{sets, "1", "nan", `Line 1: expected "1", got "nan".`},
		{sets, "1", "inf", `Line 1: expected "1", got "inf".`},
		{sets, "0", "banana", `Line 1: expected "0", got "banana".`},
		{sets, "x 1", "x 1.0", `Line 1: expected "x 1", got "x 1.0".`},

		{absolute, "0", "0.1", ""},
		{absolute, "100.0", "101", `Token 1, on line 1: expected "100.0", got "101".`},
		{relative, "100", "110", ""},
		{relative, "0.1", "0.15", `Token 1, on line 1: expected "0.1", got "0.15".`},
		{relative, "0", "0.01", `Token 1, on line 1: expected "0", got "0.01".`},
	} {
		c.check(t, Rule.sameStdout)
	}
}

func TestValue(t *testing.T) {
	for _, c := range []comparison{
		{lines, `{"a": [1, null], "b": "é"}`, ` {"b":"\u00e9","a":[1.0,null]}`, ""},
		{lines, `1e999999999`, `10e999999998`, ""},
		{lines, `[{"a": {"}": "\"]\\"}, "b": [{}]}, 2]`, `[{"b":[{}],"a":{"}":"\"]\\"}},2]`, ""},
		{lines, `1`, `true`, `Expected 1, got true.`},
		{lines, `1`, `"1"`, `Expected 1, got "1".`},
		{lines, `[ ]`, `{}`, `Expected [ ], got {}.`},
		{lines, `9007199254740993`, `9007199254740992.0`, `Expected 9007199254740993, got 9007199254740992.0.`},
		{lines, `[0, {"k": [1, 2]}]`, `[0, {"k": [1, 3]}]`, `At [1]["k"][1]: expected 2, got 3.`},
		{lines, `[1]`, `[1, [2], 3]`, `Expected a list of length 1, got one of length 3.`},
		{lines, `[[1, 2]]`, `[[1]]`, `At [0]: expected a list of length 2, got one of length 1.`},
		{lines, `{"a": 1}`, `{}`, `Expected the key "a", which is missing.`},
		{lines, `{}`, `{"a": 1}`, `Expected no key "a".`},
		{lines, `"a"`, "\"\u009b\"", `Expected "a", got "\u009b".`},
		{lines, `{"a":1}`, `{"a":1,"a":1}`, `Expected {"a":1}, got "{\"a\":1,\"a\":1}", which is not valid JSON.`},
		{lines, `1`, `1 1`, `Expected 1, got "1 1", which is not valid JSON.`},
		{lines, `null`, ``, `Expected null, got "", which is not valid JSON.`},
		{tolerance(1e-6), `[0.3]`, `[0.30000000000000004]`, ""},
		{tolerance(1e-6), `0.3`, `NaN`, `Expected 0.3, got "NaN", which is not valid JSON.`},
	} {
		c.check(t, Rule.Value)
	}
}

func checkSafe(t *testing.T, sentence string, ok bool) {
	t.Helper()
	unsafe := func(r rune) bool { return !strconv.IsPrint(r) }
	if ok != (sentence == "") || len(sentence) > 1500 || sentence != jobs.AsText([]byte(sentence)) || strings.ContainsFunc(sentence, unsafe) {
		t.Errorf("got %q, %v", sentence, ok)
	}
}

func FuzzCompare(f *testing.F) {
	f.Add([]byte("1.5 2\n"), []byte("15e-1 \xff\r\n"))
	f.Add([]byte(`{"a":[1,"b"]}`), []byte(`{"a":[1e400,{}]}`))
	f.Fuzz(func(t *testing.T, expected, actual []byte) {
		for _, rule := range []Rule{lines, exact, tokens, decimals, tolerance(1e-3)} {
			difference, ok := rule.sameStdout(t.Context(), expected, actual)
			checkSafe(t, difference, ok)
			difference, ok = rule.Value(t.Context(), expected, actual)
			checkSafe(t, difference, ok)
		}
		var indented bytes.Buffer
		if jsontext.Value(actual).IsValid() && TooDeep(actual) == "" && json.Indent(&indented, actual, "", " ") == nil {
			if difference, ok := lines.Value(t.Context(), indented.Bytes(), actual); !ok {
				t.Errorf("white space made a difference: %s", difference)
			}
		}
		_, sameLines := lines.sameStdout(t.Context(), expected, actual)
		if _, sameTokens := tokens.sameStdout(t.Context(), expected, actual); sameLines && !sameTokens {
			t.Error("the lines match and the tokens do not")
		}
	})
}
