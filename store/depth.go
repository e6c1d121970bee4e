package store

import "github.com/go-json-experiment/json/jsontext"

// maxReadableDepth is the deepest JSON value that a result returns unchanged. Python's parser stops at about
// 1,000 levels and Go's at 10,000, and a client would then lose the other results of the page too.
// Only versions of kiln from before jobs.MaxDepth stored deeper values.
const maxReadableDepth = 900

// withinDepth returns a JSON value as it is, or {"too_deep": "its JSON, as text"}.
func withinDepth(value []byte) []byte {
	if !deeperThan(value, maxReadableDepth) {
		return value
	}
	wrapped, _ := jsontext.AppendQuote([]byte(`{"too_deep":`), value) // It replaces bytes that are not UTF-8.
	return append(wrapped, '}')
}

func deeperThan(value []byte, limit int) bool {
	depth, inString := 0, false
	for i := 0; i < len(value) && depth <= limit; i++ {
		switch next := value[i]; {
		case next == '"':
			inString = !inString
		case next == '\\':
			i++
		case inString:
		case next == '[' || next == '{':
			depth++
		case next == ']' || next == '}':
			depth--
		}
	}
	return depth > limit
}
