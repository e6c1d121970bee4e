package records_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"example.com/kiln/jobs/records"
)

const (
	first  = `{"a":"é😀\r\n` + "\ufeff" + `"}`
	second = `{"b":[1,{"c":null}]}`
	clean  = first + "\n" + second + "\n"
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func gzipped(text string) string {
	var data bytes.Buffer
	writer := gzip.NewWriter(&data)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return data.String()
}

func readAll(file io.Reader) (objects []string, lines []int, err error) {
	for record, err := range records.Read(file) {
		var compact bytes.Buffer
		if err == nil {
			err = json.Compact(&compact, record.Data)
		}
		if err != nil {
			return objects, lines, err
		}
		objects, lines = append(objects, compact.String()), append(lines, record.Line)
	}
	return objects, lines, nil
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, test := range map[string]struct {
		file  string
		lines []int
	}{
		"clean":                 {clean, []int{1, 2}},
		"mark":                  {"\ufeff" + clean, []int{1, 2}},
		"joined marked files":   {"\ufeff" + first + "\r\n\ufeff" + second, []int{1, 2}},
		"CRLF":                  {crlf, []int{1, 2}},
		"CR":                    {strings.ReplaceAll(clean, "\n", "\r"), []int{1, 2}},
		"blank lines":           {"\n \r\n" + first + "\n\t\n\n" + second + "\n\n", []int{3, 6}},
		"no last newline":       {first + "\n" + second, []int{1, 2}},
		"UTF-16LE":              {inUTF16("\ufeff"+crlf, binary.LittleEndian), []int{1, 2}},
		"UTF-16BE":              {inUTF16("\ufeff"+clean, binary.BigEndian), []int{1, 2}},
		"UTF-16 with no mark":   {inUTF16(clean, binary.LittleEndian), []int{1, 2}},
		"UTF-16BE with no mark": {inUTF16(clean, binary.BigEndian), []int{1, 2}},
		"joined UTF-16 files":   {inUTF16("\ufeff"+first+"\r\n\ufeff"+second, binary.LittleEndian), []int{1, 2}},
		"gzip":                  {gzipped(clean), []int{1, 2}},
		"joined gzips":          {gzipped(first+"\n") + gzipped(second), []int{1, 2}},
		"gzip of UTF-16":        {gzipped(inUTF16("\ufeff"+crlf, binary.LittleEndian)), []int{1, 2}},
		"array":                 {"[" + first + "," + second + "]", []int{1, 1}},
		"pretty array":          {"[\n  " + first + ",\n  " + second + "\n]\n", []int{2, 3}},
		"pretty objects":        {"{\n" + first[1:] + "\n{\r\n" + second[1:], []int{1, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, file := range []io.Reader{strings.NewReader(test.file), iotest.OneByteReader(strings.NewReader(test.file))} {
				objects, lines, err := readAll(file)
				if diff := cmp.Diff([]string{first, second}, objects) + cmp.Diff(test.lines, lines); diff != "" || err != nil {
					t.Errorf("error %v\n%s", err, diff)
				}
			}
		})
	}
}

func TestEmptyFilesHaveNoRecords(t *testing.T) {
	for _, file := range []string{"", "\n", "\ufeff", "[]", "\xff\xfe", gzipped("")} {
		if objects, _, err := readAll(strings.NewReader(file)); objects != nil || err != nil {
			t.Errorf("%q gave %q, %v", file, objects, err)
		}
	}
}

func TestFaultsNameTheLineAndTheCause(t *testing.T) {
	packed, wide := gzipped(clean), inUTF16(clean+`{"a":"`, binary.LittleEndian)
	for _, test := range []struct{ file, want string }{
		{clean + `{"a":1` + "\n" + clean, "line 3: is not valid JSON (noticed on line 4)"},
		{clean + "\n" + `{"a":"cut`, "line 4: is not valid JSON: the file ends"},
		{"[" + first + ",\n" + second, "line 2: is not valid JSON: the file ends"},
		{clean + `{"a":NaN}`, "line 3: is not valid JSON: invalid character 'N'"},
		{clean + `{'a':1}`, "line 3: is not valid JSON"},
		{first + ",\n" + second, "line 1: has a comma between records"},
		{clean + `{"a":1,"a":2}`, `line 3: "a" is given twice`},
		{clean + "{\"a\":\"caf\xe9\"}", "line 3: is not UTF-8"},
		{clean + "{\n\"a\":\"\xed\xa0\x80\"}", "line 3: is not UTF-8 text (noticed on line 4)"},
		{clean + `{"a":` + strings.Repeat("[", 20_000), "line 3: is nested deeper than the maximum of 256"},
		{clean + "null\n", "line 3: is not a JSON object"},
		{"[\n[" + first + "]]", "line 2: is not a JSON object"},
		{packed[:len(packed)-4], "line 3: the gzip data is damaged"},
		{packed[:5], "line 1: the gzip data is damaged"},
		{"\ufeff" + clean + "{\"a\":\"caf\xe9\"}", "line 3: is not UTF-8"},
		{wide + "x", "line 3: is not valid JSON: the file ends"},
		{"PK\x03\x04", "line 1: the file is a zip archive"},
	} {
		_, _, err := readAll(strings.NewReader(test.file))
		var fault *records.Error
		if !errors.As(err, &fault) || !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("%q: got %v, want %s", test.file, err, test.want)
		}
	}
}

func TestHalfACharacterInUTF16IsReadLikeItsEscape(t *testing.T) {
	file := inUTF16("\ufeff"+`{"a":"`, binary.LittleEndian) + "\x00\xd8" + inUTF16(`b"}`, binary.LittleEndian)
	if objects, _, err := readAll(strings.NewReader(file)); err != nil || len(objects) != 1 || objects[0] != "{\"a\":\"\ufffdb\"}" {
		t.Errorf("got %q, %v", objects, err)
	}
}

func TestUsualSlipsGetTheirRemedy(t *testing.T) {
	for file, want := range map[string]string{
		"```json\n" + clean: "Markdown fence", clean + "// done": "no comments", clean + `{"a":1, }`: "the comma", "[" + first + ",\n]": "the comma",
		`{"a":[1,]}`: "the comma", `{"a": NaN}`: "write null", `{"a": True}`: "write true", clean + `{'a': 1}`: "quotation mark",
	} {
		if _, _, err := readAll(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}

func TestAFailedReadIsNotTheEndOfTheFile(t *testing.T) {
	failure := errors.New("disk gone")
	objects, _, err := readAll(io.MultiReader(strings.NewReader(clean), iotest.ErrReader(failure)))
	if len(objects) != 2 || !errors.Is(err, failure) {
		t.Errorf("got %q, %v", objects, err)
	}
}

func TestCasesAsPeopleSaveThem(t *testing.T) {
	const a, b = `{"stdin": "é\r\n"}`, `{"name": "b", "args": null}`
	for _, blob := range []string{
		a + "\n" + b, gzipped(a + "\r\n" + b), "[\n" + a + ",\n" + b + "\n]", inUTF16("\ufeff"+a+"\r"+b, binary.LittleEndian), "{\n" + a[1:] + b,
	} {
		if cases, err := records.ParseCases([]byte(blob)); err != nil || len(cases) != 2 || string(cases[0].Stdin.Data) != "é\r\n" || cases[1].Name != "b" {
			t.Errorf("%q: got %+v, %v", blob, cases, err)
		}
	}
	for blob, want := range map[string]string{
		"[" + a + `, {"stdn": ""}]`: "cases[1].stdn: unknown field",
		a + "\n\n{oops}":            "cases: in the blob, line 3: is not valid JSON",
	} {
		if _, err := records.ParseCases([]byte(blob)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestUnpackingCasesIsBounded(t *testing.T) {
	padded := func(spaces int) []byte { return []byte(gzipped("{}" + strings.Repeat(" ", spaces))) }
	if cases, err := records.ParseCasesWithin(padded(1<<20), 1<<20); err != nil || len(cases) != 1 {
		t.Errorf("within the bound: %+v, %v", cases, err)
	}
	const want = "cases: in the blob, unpacking adds more than 1 MiB"
	if _, err := records.ParseCasesWithin(padded(2<<20), 1<<20); err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{clean, gzipped(clean), inUTF16(clean, binary.BigEndian), "[" + first + "]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		for record, err := range records.Read(bytes.NewReader(file)) {
			if err == nil && (!json.Valid(record.Data) || record.Data[0] != '{' || record.Line < 1) {
				t.Errorf("line %d: %q", record.Line, record.Data)
			}
		}
	})
}

func TestAppendLineEscapesWhatTerminalsAndSplittersActOn(t *testing.T) {
	got := string(records.AppendLine([]byte("x\n"), []byte("{\"a\":\"£\x7f\u009b2J\u0085€\u2028\u2029\u202e\u061cا\"}")))
	if want := "x\n" + `{"a":"£\u007f\u009b2J\u0085€\u2028\u2029\u202e\u061cا"}` + "\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
