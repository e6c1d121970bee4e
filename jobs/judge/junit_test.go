package judge

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"example.com/kiln/jobs"
)

// The files in testdata are what each tool wrote for a small project, less paths and properties.
func realReports(t testing.TB) [][]byte {
	t.Helper()
	var reports [][]byte
	for _, tool := range []string{"pytest", "jest", "gotestsum", "surefire"} {
		data, err := os.ReadFile("testdata/" + tool + ".xml")
		if err != nil {
			t.Fatal(err)
		}
		reports = append(reports, data)
	}
	return reports
}

func mustParse(t *testing.T, reports ...[]byte) *jobs.Report {
	t.Helper()
	report, err := ParseJUnit(reports)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestParseJUnitReadsRealTools(t *testing.T) {
	report := mustParse(t, realReports(t)...)
	var got []string
	messages := map[string]string{}
	for _, test := range report.Tests {
		got, messages[test.ID] = append(got, test.Outcome+" "+test.ID), test.Message
	}
	want := []string{
		"failed tests.test_broken", "passed tests.test_cart::test_empty", "failed tests.test_cart::test_total",
		"skipped tests.test_cart::test_later", "skipped tests.test_cart::test_known", "failed tests.test_cart::test_twice",
		"passed tests.test_cart.TestTax::test_rate[a/b.py::c]", "passed tests.test_cart.TestTax::test_rate[1.5 %]",
		"passed cart is empty", "failed cart adds up", "skipped cart later", "passed alone",
		"failed TestMain", "failed example.com/shop/calc::TestAdd/big", "failed example.com/shop/calc::TestAdd",
		"skipped example.com/shop/calc::TestLater", "passed example.com/shop/calc::TestAdd/small_one", "passed example.com/shop/calc::TestSub",
		"passed shop.CartTest::empty", "passed shop.CartTest::flaky", "skipped shop.CartTest::later", "failed shop.CartTest::total",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if report.Passed != 9 || report.Failed != 8 || report.Skipped != 5 {
		t.Errorf("%d passed, %d failed, %d skipped", report.Passed, report.Failed, report.Skipped)
	}
	for id, part := range map[string]string{
		"tests.test_broken": "No module named 'absent'", "cart adds up": "Received: 2",
		"example.com/shop/calc::TestAdd/big": "got 2, want 3", "shop.CartTest::total": "expected:<3> but was:<2>",
	} {
		if !strings.Contains(messages[id], part) {
			t.Errorf("%s has the message %q", id, messages[id])
		}
	}
}

func TestMustPass(t *testing.T) {
	report := mustParse(t, realReports(t)...)
	for id, fault := range map[string]string{
		"tests.test_cart::test_empty":                       "",
		"tests/test_cart.py::test_empty":                    "",
		"tests/test_cart.py::test_known":                    "",
		"tests/test_cart.py::TestTax::test_rate[a/b.py::c]": "",
		"tests/test_cart.py::TestTax::test_rate[1.5":        "",
		"test_empty (tests.test_cart)":                      "",
		"test_empty (tests.test_cart.test_empty)":           "",
		"cart › is empty":                                   "",
		"TestAdd/small_one":                                 "",
		"example.com/shop/calc.TestSub":                     "",
		"shop.CartTest#flaky":                               "",
		"tests/test_cart.py::test_total":                    "failed",
		"tests/test_cart.py::test_later":                    "was skipped",
		"tests/test_other.py::test_empty":                   "is not in the report",
		"tests/test_cart.py::test_emp":                      "is not in the report",
	} {
		if why, ok := Tests(report, []string{id}); ok != (fault == "") || !ok && !strings.HasSuffix(why, fault+".") {
			t.Errorf("%s: %q, %v; want %q", id, why, ok, fault)
		}
	}
}

func TestVerdictOfAReport(t *testing.T) {
	const pass, fail = `<testcase name="t" classname="a"/>`, `<testcase name="t" classname="b"><failure/></testcase>`
	for _, c := range []struct {
		cases    string
		mustPass []string
		why      string
	}{
		{pass, nil, ""},
		{pass + fail, []string{"a::t"}, ""},
		{pass + fail, nil, `1 of 2 tests failed, first "b::t".`},
		{fail + pass, []string{"t"}, `1 of the 1 tests in must_pass did not pass: "t" failed.`},
		{pass + `<error message="no class"/>`, nil, `1 of 2 tests failed, first "s".`},
		{`<testcase name="t"><skipped/></testcase>`, nil, "Every test in the JUnit report was skipped."},
		{"", nil, "The JUnit report holds no tests."},
	} {
		why, ok := Tests(mustParse(t, []byte(`<testsuite name="s">`+c.cases+`</testsuite>`)), c.mustPass)
		if why != c.why || ok != (c.why == "") {
			t.Errorf("%s: %q, %v; want %q", c.cases, why, ok, c.why)
		}
	}
	if _, ok := Tests(nil, nil); ok {
		t.Error("no report is a pass")
	}
}

func TestParseJUnitTakesWhatTestsPrint(t *testing.T) {
	const report = "<?xml version='1.0' encoding='UTF-16'?><testsuite><testcase name='t' time='1,200.5'><failure>\x1b[31mré\x00d&#27;[0m&#7;</failure></testcase></testsuite>"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(report)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{report, wide} {
		if test := mustParse(t, []byte(text)).Tests[0]; test.Message != "réd" || test.Seconds != 1200.5 {
			t.Errorf("got %+v", test)
		}
	}
}

func TestParseJUnitRefuses(t *testing.T) {
	for report, cause := range map[string]string{
		"":                                  "no XML",
		"<html/>":                           "its root",
		`<testsuite><testcase name="t"/>`:   "unexpected EOF",
		strings.Repeat("<testsuite>", 1000): "too deeply",
		`<!DOCTYPE a [<!ENTITY e "x">]><testsuite>&e;</testsuite>`: "entity",
	} {
		if _, err := ParseJUnit([][]byte{[]byte(report)}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40s: %v; want %q", report, err, cause)
		}
	}
}

func FuzzParseJUnit(f *testing.F) {
	for _, report := range realReports(f) {
		f.Add(report, "a/b.py::C::d[e]")
	}
	f.Fuzz(func(t *testing.T, data []byte, id string) {
		report, err := ParseJUnit([][]byte{data})
		if err != nil {
			checkSafe(t, err.Error(), false)
			return
		}
		if report.Passed+report.Failed+report.Skipped != len(report.Tests) {
			t.Errorf("the counts are off: %+v", report)
		}
		for _, mustPass := range [][]string{nil, {id}} {
			why, ok := Tests(report, mustPass)
			checkSafe(t, why, ok)
		}
	})
}
