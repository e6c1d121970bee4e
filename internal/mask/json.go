package mask

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// ApplyToJSON masks the strings of a valid JSON value, however they are escaped. It returns
// nil if the result is longer than limit, or if a secret lies anywhere but within one string.
func (s *Set) ApplyToJSON(value []byte, limit int) []byte {
	if s == nil || !bytes.ContainsRune(value, '\\') && !s.In(value) {
		return value
	}
	var masked, text []byte
	copied := 0
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true))
	for len(masked) <= limit && decoder.PeekKind() != 0 {
		if decoder.PeekKind() != '"' {
			_, _ = decoder.ReadToken() // The value is valid, so none of these steps can fail.
			continue
		}
		quoted, _ := decoder.ReadValue()
		text, _ = jsontext.AppendUnquote(text[:0], quoted)
		if !s.In(text) {
			continue
		}
		end := int(decoder.InputOffset())
		hidden, _ := s.Apply(text, false, limit)
		masked, _ = jsontext.AppendQuote(append(masked, value[copied:end-len(quoted)]...), hidden)
		copied = end
	}
	masked = append(masked, value[copied:]...)
	// Masking may have made two keys the same, which is invalid JSON.
	if len(masked) > limit || !jsontext.Value(masked).IsValid() || s.inParts(masked) {
		return nil
	}
	return masked
}

// inParts says whether a secret is left between the masks of a text.
func (s *Set) inParts(masked []byte) bool {
	for part := range bytes.SplitSeq(masked, []byte(Mask)) {
		if s.In(part) {
			return true
		}
	}
	return false
}
