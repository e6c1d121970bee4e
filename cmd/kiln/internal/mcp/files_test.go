package mcp

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestReplaceOnce(t *testing.T) {
	for _, c := range []struct{ file, oldText, newText, want string }{
		{"a\nb\n", "b", "c\r\nd", "a\nc\nd\n"},
		{"a\r\nb\r\nc", "a\nb\n", "x\n", "x\r\nc"},
		{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"a\r\nb\nc\r\n", "\nb", "", "a\nc\r\n"},
		{"\xe9\r\nb\nc\r\n", "b", "x\ny", "\xe9\r\nx\ny\nc\r\n"},
		{"aaa", "aa", "b", "more than once, first at lines 1 and 1"},
		{"x\n\tif a:\n\t\tb\n", "  if a:\n    b", "c", "its first line is, at line 2"},
		{"a", "", "b", "old_text is empty"},
		{"a", "a", "a", "the same"},
	} {
		edited, _, err := replaceOnce([]byte(c.file), c.oldText, c.newText)
		if err == nil && string(edited) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q in %q: got %q, %v; want %q", c.oldText, c.file, edited, err, c.want)
		}
	}
}

func TestShowLines(t *testing.T) {
	long := strings.Repeat("123456789\n", 2000)
	for _, c := range []struct {
		text       string
		start, end int
		ending     string
	}{
		{"", 1, 0, ""},
		{"a\nb", 0, 9, "a\nb"},
		{"a\nb", 2, 0, "b\n[lines 2-2 of 2]"},
		{"a\nb", 3, 0, "the file has only 2 lines"},
		{"a\nb", 2, 1, "cannot be before start_line"},
		{long, 11, 0, "9\n\n[lines 11-1210 of 2000; read on with start_line=1211]"},
		{strings.Repeat("x", pageBytes+5) + "\nb", 0, 0, "x\n[… 6 more bytes; read_output id=1 offset=12000]\n[lines 1-1 of 2; read on with start_line=2]"},
	} {
		got, err := new(server).showLines(c.text, c.start, c.end)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, c.ending) {
			t.Errorf("lines %d to %d of %.20q end in %q", c.start, c.end, c.text, got[max(0, len(got)-100):])
		}
	}
}

func TestCutOutputCanBeReadOnUntilItIsDropped(t *testing.T) {
	s, text := new(server), "a"+strings.Repeat("é", pageBytes/2)+"end"
	if excerpt := s.outputs.excerpt(text, 100); !utf8.ValidString(excerpt) || !strings.Contains(excerpt, "read_output id=1 offset=49 ") {
		t.Fatalf("the excerpt is %q", excerpt)
	}
	if rest, err := s.readOutput(t.Context(), readOutputInput{ID: 1, Offset: 49}); err != nil || rest != text[49:] {
		t.Errorf("read %d bytes, %v", len(rest), err)
	}
	s.outputs.keep(strings.Repeat("x", maxKeptBytes))
	for input, want := range map[readOutputInput]string{{ID: 1}: "no longer kept", {ID: 3}: "no output 3", {ID: 2, Offset: -1}: "offset must be"} {
		if _, err := s.readOutput(t.Context(), input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", input, err)
		}
	}
}
