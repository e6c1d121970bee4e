package judge

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
)

// fill repeats part to about size bytes.
func fill(part string, size int) string { return strings.Repeat(part, size/len(part)) }

// numbered repeats a format that takes a number, to about size bytes.
func numbered(format string, size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestAReportCostsAboutItsSize(t *testing.T) {
	const size = costtest.MiB / 2
	for name, inside := range map[string]func(size int) string{
		"attributes": func(n int) string { return "><testcase" + fill(` a=""`, n) + "/>" },
		"namespaces": func(n int) string { return numbered(` xmlns:n%d="u"`, n) + ">" },
		"elements":   func(n int) string { return ">" + fill(fill("<a>", 180)+fill("</a>", 240), n) },
		"long name":  func(n int) string { return `><testcase classname="c" name="` + fill("&lt;", n) + `"/>` },
		"long text":  func(n int) string { return "><testcase><error>" + fill("\xff&#27;[1", n) + "</error></testcase>" },
		"tests": func(n int) string {
			return ">" + numbered(`<testcase classname="pkg.module" name="test_%d" time="0.001"/>`, n)
		},
		"suite name": func(n int) string {
			return ` name="` + fill("n", n/2) + `" classname="c">` + fill("<failure/>", n/2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			costtest.Linear(t, size, 5*size, func(size int) func() {
				report := []byte("<testsuite" + inside(size) + "</testsuite>")
				return func() { verdict(t, []string{"a"}, report) }
			})
		})
	}
}

func TestManyReportsAndRequiredTestsCostAboutTheirSize(t *testing.T) {
	costtest.Linear(t, 1000, costtest.MiB, func(count int) func() {
		var reports [][]byte
		var ids []string
		for i := range count {
			reports = append(reports, fmt.Appendf(nil, `<testsuite><testcase classname="a" name="t%d"/></testsuite>`, i))
			ids = append(ids, fmt.Sprint("a.py::t", i))
		}
		return func() {
			if why, ok := verdict(t, ids, reports...); !ok {
				t.Error(why)
			}
		}
	})
}

func TestASuitesFileIsNotRepeatedWithoutEnd(t *testing.T) {
	tests := mustParse(t, []byte(`<testsuite file="`+fill("f", maxSuiteFileBytes)+`">`+strings.Repeat("<testcase/>", 40_000)+"</testsuite>")).Tests
	if first := slices.IndexFunc(tests, func(test jobs.TestResult) bool { return test.File == "" }); first != maxAllSuiteFileBytes/maxSuiteFileBytes {
		t.Errorf("the first test without a file is %d", first)
	}
}

func TestComparingIsLinear(t *testing.T) {
	const size = 200_000
	// Each value is written twice, and end is appended to its numbers to make the two differ.
	for name, value := range map[string]func(size int, end string) string{
		"long list":    func(n int, end string) string { return "[" + fill("0,", n) + "1" + end + "]" },
		"many objects": func(n int, end string) string { return "[" + fill("{},", n) + "1" + end + "]" },
		"many keys":    func(n int, end string) string { return "{" + numbered(`"key number %d":0,`, n) + `"":1` + end + "}" },
		"deep objects": func(n int, end string) string {
			return fill(`{"a":`, 1000) + "[" + fill("0,", n) + "1" + end + "]" + fill("}", 200)
		},
		"huge integer":   func(n int, end string) string { return fill("7", n) + end },
		"huge exponents": func(n int, end string) string { return "[" + strings.Repeat(" 1"+end+"e1900 ,", n/20) + "0]" },
	} {
		t.Run(name, func(t *testing.T) {
			costtest.Linear(t, size, 20*size, func(size int) func() {
				expected, returned := []byte(value(size, "")), []byte(value(size, ".0000001"))
				return func() {
					if difference, ok := tolerance(1e-6).Value(t.Context(), expected, returned); !ok {
						t.Error(difference)
					}
					tolerance(1e-6).sameStdout(t.Context(), expected, returned)
					decimals.sameStdout(t.Context(), expected, returned)
				}
			})
		})
	}
}

func TestFindingAValueTooDeepCostsNoMemory(t *testing.T) {
	costtest.Linear(t, 100_000, costtest.MiB, func(depth int) func() {
		value := []byte(fill("[", depth) + fill("]", depth))
		return func() {
			if TooDeep(value) == "" {
				t.Errorf("a depth of %d passed", depth)
			}
		}
	})
}

func TestReportsPastTheSizeLimitAreRefused(t *testing.T) {
	report := []byte("<testsuite>" + fill(" ", costtest.MiB) + "</testsuite>")
	reports := slices.Repeat([][]byte{report}, MaxReportBytes/costtest.MiB)
	costtest.Within(t, 2*costtest.MiB, func() {
		_, _, err := JUnit{}.Judge(reports)
		if err == nil || !strings.Contains(err.Error(), "maximum of 64 MiB") {
			t.Errorf("error: %v", err)
		}
	})
}

func TestTooDeep(t *testing.T) {
	for value, want := range map[string]bool{
		fill("[", jobs.MaxDepth) + `"[[\"["` + fill("]", jobs.MaxDepth): false,
		"[" + fill("[],", 3000) + "1]":                                  false,
		strings.Repeat(`{"a":`, jobs.MaxDepth) + "[":                    true,
		fill("[", 20_000) + fill("]", 20_000):                           true,
		`"\`:                                                            false,
	} {
		if got := TooDeep([]byte(value)); (got != "") != want {
			t.Errorf("%.40s: %q", value, got)
		}
	}
}
