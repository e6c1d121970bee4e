package judge

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"example.com/kiln/jobs"
)

// The files in testdata are what each tool wrote for a small project, with paths and properties removed.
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
	report, _, err := JUnit{}.Judge(reports)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func verdict(t *testing.T, mustPass []string, reports ...[]byte) (why string, ok bool) {
	t.Helper()
	_, why, err := JUnit{MustPass: mustPass}.Judge(reports)
	if err != nil {
		t.Fatal(err)
	}
	return why, why == ""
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
		if why, ok := verdict(t, []string{id}, realReports(t)...); ok != (fault == "") || !ok && !strings.HasSuffix(why, fault+".") {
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
		why, ok := verdict(t, c.mustPass, []byte(`<testsuite name="s">`+c.cases+`</testsuite>`))
		if why != c.why || ok != (c.why == "") {
			t.Errorf("%s: %q, %v; want %q", c.cases, why, ok, c.why)
		}
	}
	if _, ok := verdict(t, nil); ok {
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
		`<testsuite><testcase name="t"/>`:   "cut short",
		strings.Repeat("<testsuite>", 1000): "more than 64 deep",
		`<testsuite><a></b></testsuite>`:    "does not match",
		`<testsuite name=a/>`:               "malformed",
		"<testsuite>" + strings.Repeat("<testcase/>", maxTests+1): "more than 200000 tests",
	} {
		if _, _, err := (JUnit{}).Judge([][]byte{[]byte(report)}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40s: %v; want %q", report, err, cause)
		}
	}
}

func TestEncodings(t *testing.T) {
	const name = "größe"
	for _, c := range []struct {
		declared string
		actual   encoding.Encoding
	}{
		{"ISO-8859-1", charmap.ISO8859_1}, {"latin-1", charmap.ISO8859_1}, {"cp1252", charmap.Windows1252}, {"IBM850", charmap.CodePage850},
		{"GB18030", simplifiedchinese.GB18030}, {"ISO-8859-1", unicode.UTF8BOM}, {"utf-16", unicode.UTF8}, {"unheard-of", unicode.UTF8},
		{"UTF-16BE", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}, {"UTF-8", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		{"UTF-16LE", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}, {"UTF-16", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
		{"UTF-32", utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)}, {"UTF-32LE", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
		{"UTF-32", utf32.UTF32(utf32.BigEndian, utf32.UseBOM)}, {"UTF-32BE", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	} {
		report, err := c.actual.NewEncoder().String(`<?xml version="1.1" encoding="` + c.declared + `"?><testsuite><testcase name="` + name + `"/></testsuite>`)
		if err != nil {
			t.Fatal(err)
		}
		if why, ok := verdict(t, []string{name}, []byte(report)); !ok {
			t.Errorf("%s in %s: %s", c.declared, c.actual, why)
		}
	}
}

func TestOddText(t *testing.T) {
	for text, want := range map[string]string{
		"a&#xFFFE;&#0;&#x1;&#65535;b":          "ab",
		"&#xD83D;&#xDE00; &#55357; &#x110000;": "😀 \uFFFD \uFFFD",
		"&e; &amp;lt; a & b &#;":               "&e; &lt; a & b &#;",
		"<![CDATA[&lt;<a>]]><!-- <b> -->\r\n.": "&lt;<a>\n.",
		"a\xff\x08":                            "a\uFFFD",
	} {
		report := `<!DOCTYPE a [<!ENTITY e "<x>">]><j:testsuite><j:testcase><j:failure>` + text + "</j:failure></j:testcase></j:testsuite>"
		if got := mustParse(t, []byte(report)).Tests[0].Message; got != want {
			t.Errorf("%q: %q; want %q", text, got, want)
		}
	}
}

func TestExpectedFailures(t *testing.T) {
	// So many messages come first that the test's own is not kept.
	others := strings.Repeat(`<testcase><failure>`+strings.Repeat("x", maxMessageBytes)+`</failure></testcase>`, maxAllMessageBytes/maxMessageBytes+1)
	for outcome, passes := range map[string]bool{
		`<skipped type="pytest.xfail" message=""/>`:                            true,
		`<skipped type="pytest.xfail" message="known"/>`:                       true,
		`<skipped type="XFAIL" message="expected failure: AssertionError"/>`:   true,
		`<skipped message="expected test failure">known</skipped>`:             true,
		`<skipped message="expected test failure">reason: [NOTRUN] </skipped>`: false,
		`<skipped type="pytest.xfail" message="[NOTRUN] hangs"/>`:              false,
		`<skipped type="pytest.xfail" message="known"/><error/>`:               false,
		`<skipped type="pytest.skip" message="expected failure"/>`:             false,
		`<skipped type="skip" message="expected test failure"/>`:               false,
		`<skipped>expected failure</skipped>`:                                  false,
		`<failure message="[XPASS(strict)] "/>`:                                false,
	} {
		report := `<testsuite name="pytest">` + others + `<testcase name="t">` + outcome + `</testcase></testsuite>`
		if why, ok := verdict(t, []string{"t"}, []byte(report)); ok != passes {
			t.Errorf("%s: %q, %v", outcome, why, ok)
		}
	}
}

func TestMustPassTellsLongNamesApart(t *testing.T) {
	end := strings.Repeat("x", maxNameBytes)
	report := []byte(`<testsuite><testcase name="` + end + "1" + end + `"/><testcase name="` + end + "2" + end + `"><failure/></testcase></testsuite>`)
	if why, ok := verdict(t, []string{end + "1" + end}, report); !ok {
		t.Error(why)
	}
}

func FuzzParseJUnit(f *testing.F) {
	for _, report := range realReports(f) {
		f.Add(report, "a/b.py::C::d[e]")
	}
	f.Fuzz(func(t *testing.T, data []byte, id string) {
		report, _, err := JUnit{}.Judge([][]byte{data})
		if err != nil {
			checkSafe(t, err.Error(), false)
			return
		}
		if report.Passed+report.Failed+report.Skipped != len(report.Tests) {
			t.Errorf("the counts are off: %+v", report)
		}
		for _, mustPass := range [][]string{nil, {id}} {
			why, ok := verdict(t, mustPass, data)
			checkSafe(t, why, ok)
		}
	})
}
