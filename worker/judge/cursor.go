package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// TooDeep returns a message if a returned value nests deeper than jobs.MaxDepth, and
// otherwise "". The value need not be valid JSON.
func TooDeep(returned []byte) string {
	c := cursor{text: returned}
	for depth := 0; c.at < len(c.text); {
		depth += c.step()
		if depth > jobs.MaxDepth {
			return fmt.Sprintf("The returned value is nested more than the maximum of %d deep.", jobs.MaxDepth)
		}
	}
	return ""
}

// cursor reads valid JSON from any offset, which a jsontext.Decoder cannot.
type cursor struct {
	text []byte
	at   int
	// objects, if set, lets the value method skip an object without reading it, so that nested objects are not read again at each level.
	objects []span
}

// span is a range of offsets. They fit in an int32, since no input of a job has 2 GiB.
type span struct{ start, end int32 }

// findObjects returns the objects of a valid value in the order of their starts.
func findObjects(text []byte) []span {
	var objects []span
	var open []int
	c := cursor{text: text}
	for c.peek() != 0 {
		switch c.peek() {
		case '{':
			open = append(open, len(objects))
			objects = append(objects, span{start: int32(c.at)})
		case '}':
			objects[open[len(open)-1]].end = int32(c.at + 1)
			open = open[:len(open)-1]
		}
		c.step()
	}
	return objects
}

// peek moves to the next token and returns its first byte, or 0 at the end.
func (c *cursor) peek() byte {
	for ; c.at < len(c.text); c.at++ {
		if b := c.text[c.at]; b > ' ' && b != ',' && b != ':' {
			return b
		}
	}
	return 0
}

// step skips one token, and returns by how much that changes the depth.
func (c *cursor) step() int {
	first := c.peek()
	c.at++
	switch first {
	case '[', '{':
		return 1
	case ']', '}':
		return -1
	case '"':
		for ; c.at < len(c.text) && c.text[c.at] != '"'; c.at++ {
			if c.text[c.at] == '\\' {
				c.at++
			}
		}
		c.at++
	case 0:
	default:
		length := bytes.IndexAny(c.text[c.at:], ",]}"+asciiSpace)
		if length < 0 {
			length = len(c.text) - c.at
		}
		c.at += length
	}
	return 0
}

// value consumes the next value and returns it.
func (c *cursor) value() jsontext.Value {
	c.peek()
	start, depth := c.at, 0
	for c.at == start || depth > 0 {
		if c.peek() == '{' && c.objects != nil {
			i, _ := slices.BinarySearchFunc(c.objects, c.at, func(object span, at int) int { return cmp.Compare(int(object.start), at) })
			c.at = int(c.objects[i].end)
		} else {
			depth += c.step()
		}
	}
	return c.text[start:c.at]
}

// more says whether the open list or object goes on.
func (c *cursor) more() bool { return c.peek() != ']' && c.peek() != '}' }

// skipItems skips the rest of the open list, and returns how many items that had.
func (c *cursor) skipItems() (count int) {
	for ; c.more(); count++ {
		c.value()
	}
	c.step()
	return count
}

func unquote(quoted jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return string(text)
}
