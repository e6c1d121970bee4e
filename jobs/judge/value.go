package judge

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Value says whether the JSON value returned matches expected: 1 equals 1.0,
// true is not 1, and the order of keys is free. If not, difference is one short
// sentence, safe to print, that shows where they first differ.
func (r Rule) Value(expected, returned []byte) (difference string, ok bool) {
	switch {
	case !jsontext.Value(expected).IsValid():
		return "The expected value is not valid JSON.", false
	case !jsontext.Value(returned).IsValid():
		return fmt.Sprintf("Expected %s, got %s, which is not valid JSON.", showJSON(expected, 0), excerpt(returned, 0)), false
	}
	found := r.diffValue(newReader(expected).tree(), newReader(returned))
	if found == nil {
		return "", true
	}
	if len(found.path) == 0 {
		return "Expected " + found.what + ".", false
	}
	slices.Reverse(found.path)
	path := []byte(strings.Join(found.path, ""))
	before, part, after := window(path, 0)
	return fmt.Sprintf("At %s%s%s: expected %s.", before, part, after, found.what), false
}

// mismatch is a difference, with the path to it from the inside out.
type mismatch struct {
	path []string
	what string
}

func mismatchf(format string, args ...any) *mismatch {
	return &mismatch{what: fmt.Sprintf(format, args...)}
}

func (m *mismatch) under(step string) *mismatch {
	m.path = append(m.path, step)
	return m
}

// diffValue streams the returned value past the expected one, so that its size costs no memory.
func (r Rule) diffValue(want node, got reader) *mismatch {
	switch kind := want.text.Kind(); {
	case kind == '[' && got.PeekKind() == '[':
		return r.diffList(want, got)
	case kind == '{' && got.PeekKind() == '{':
		return r.diffObject(want, got)
	}
	a, b := want.text, got.value()
	if bytes.Equal(a, b) || a.Kind() == '0' && r.sameNumber(a, b) || a.Kind() == '"' && b.Kind() == '"' && unquote(a) == unquote(b) {
		return nil
	}
	at := commonPrefix(a, b)
	return mismatchf("%s, got %s", showJSON(a, at), showJSON(b, at))
}

func (r Rule) diffList(want node, got reader) *mismatch {
	count := 0
	for got.skipToken(); got.more(); count++ {
		if count >= len(want.items) {
			got.value()
		} else if found := r.diffValue(want.items[count], got); found != nil {
			return found.under("[" + strconv.Itoa(count) + "]")
		}
	}
	if count != len(want.items) {
		return mismatchf("a list of length %d, got one of length %d", len(want.items), count)
	}
	return nil
}

func (r Rule) diffObject(want node, got reader) *mismatch {
	for got.skipToken(); got.more(); {
		key := unquote(got.value())
		member, known := want.members[key]
		if !known {
			return mismatchf("no key %s", excerpt([]byte(key), 0))
		}
		if found := r.diffValue(member, got); found != nil {
			return found.under("[" + excerpt([]byte(key), 0) + "]")
		}
		delete(want.members, key)
	}
	if missing := slices.Collect(maps.Keys(want.members)); len(missing) > 0 {
		return mismatchf("the key %s, which is missing", excerpt([]byte(slices.Min(missing)), 0))
	}
	return nil
}

// node is a parsed value, with its own text.
type node struct {
	text    jsontext.Value
	items   []node
	members map[string]node
}

// reader reads JSON that is known to be valid, so none of its steps can fail.
type reader struct {
	*jsontext.Decoder
	text []byte
}

func newReader(text []byte) reader {
	return reader{jsontext.NewDecoder(bytes.NewBuffer(text)), text}
}

func (r reader) skipToken() { _, _ = r.ReadToken() }

// value returns the next value. It is good until the next read.
func (r reader) value() jsontext.Value {
	value, _ := r.ReadValue()
	return value
}

// more says whether the open list or object goes on, and closes it if not.
func (r reader) more() bool {
	if kind := r.PeekKind(); kind != ']' && kind != '}' && kind != 0 {
		return true
	}
	r.skipToken()
	return false
}

func (r reader) tree() node {
	var n node
	start := r.InputOffset()
	switch r.PeekKind() {
	case '[':
		for r.skipToken(); r.more(); {
			n.items = append(n.items, r.tree())
		}
	case '{':
		n.members = map[string]node{}
		for r.skipToken(); r.more(); {
			key := unquote(r.value())
			n.members[key] = r.tree()
		}
	default:
		r.skipToken()
	}
	n.text = bytes.TrimLeft(r.text[start:r.InputOffset()], ",:"+asciiSpace)
	return n
}

func unquote(quoted jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return string(text)
}

// showJSON is excerpt for JSON, which needs no quotes around it.
func showJSON(text []byte, offset int) string {
	before, part, after := window(text, offset)
	var shown strings.Builder
	for _, r := range string(part) {
		switch {
		case strings.ContainsRune(asciiSpace, r):
			shown.WriteByte(' ')
		case strconv.IsPrint(r):
			shown.WriteRune(r)
		default:
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return before + shown.String() + after
}
