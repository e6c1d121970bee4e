package judge

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Value says whether the JSON value returned matches expected: 1 equals 1.0,
// true is not 1, and the order of keys does not matter. If not, difference is one short
// sentence, safe to print, that shows where they first differ. It gives up when ctx ends.
func (r Rule) Value(ctx context.Context, expected, returned []byte) (difference string, ok bool) {
	switch {
	case !jsontext.Value(expected).IsValid():
		return "The expected value is not valid JSON.", false
	case !jsontext.Value(returned).IsValid():
		return fmt.Sprintf("Expected %s, got %s, which is not valid JSON.", showJSON(expected, 0), excerpt(returned, 0)), false
	}
	found := r.diffValue(ctx, &cursor{text: expected, objects: findObjects(expected)}, &cursor{text: returned})
	if found == nil {
		return "", true
	}
	if len(found.path) == 0 {
		return "Expected " + found.what + ".", false
	}
	slices.Reverse(found.path)
	path := []byte(strings.Join(found.path, ""))
	before, part, after := clip(path, 0)
	return fmt.Sprintf("At %s%s%s: expected %s.", before, part, after, found.what), false
}

// mismatch is a difference. Its path lists the indexes and keys that lead to it, innermost first.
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

// diffValue compares the next value of each side. The only memory that it needs is for the keys of the enclosing expected objects.
func (r Rule) diffValue(ctx context.Context, want, got *cursor) *mismatch {
	switch kind := want.peek(); {
	case ctx.Err() != nil:
		return mismatchf("to be done in time")
	case kind == '[' && got.peek() == '[':
		return r.diffList(ctx, want, got)
	case kind == '{' && got.peek() == '{':
		return r.diffObject(ctx, want, got)
	}
	a := want.value()
	b := got.value()
	if bytes.Equal(a, b) || a.Kind() == '0' && r.sameNumber(a, b) || a.Kind() == '"' && b.Kind() == '"' && unquote(a) == unquote(b) {
		return nil
	}
	at := commonPrefix(a, b)
	return mismatchf("%s, got %s", showJSON(a, at), showJSON(b, at))
}

func (r Rule) diffList(ctx context.Context, want, got *cursor) *mismatch {
	want.step()
	got.step()
	count := 0
	for ; want.more() && got.more(); count++ {
		if found := r.diffValue(ctx, want, got); found != nil {
			return found.under("[" + strconv.Itoa(count) + "]")
		}
	}
	wanted := count + want.skipItems()
	returned := count + got.skipItems()
	if wanted != returned {
		return mismatchf("a list of length %d, got one of length %d", wanted, returned)
	}
	return nil
}

func (r Rule) diffObject(ctx context.Context, want, got *cursor) *mismatch {
	offsets := map[string]int{}
	want.step()
	for want.more() {
		key := unquote(want.value())
		offsets[key] = want.at
		want.value()
	}
	want.step()
	end := want.at

	got.step()
	for got.more() {
		key := unquote(got.value())
		offset, known := offsets[key]
		if !known {
			return mismatchf("no key %s", excerpt([]byte(key), 0))
		}
		want.at = offset
		if found := r.diffValue(ctx, want, got); found != nil {
			return found.under("[" + excerpt([]byte(key), 0) + "]")
		}
		delete(offsets, key)
	}
	got.step()
	want.at = end
	if missing := slices.Collect(maps.Keys(offsets)); len(missing) > 0 {
		return mismatchf("the key %s, which is missing", excerpt([]byte(slices.Min(missing)), 0))
	}
	return nil
}

// showJSON is like excerpt, but it puts no quotes around the text.
func showJSON(text []byte, offset int) string {
	before, part, after := clip(text, offset)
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
