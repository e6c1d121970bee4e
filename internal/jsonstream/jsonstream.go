// Package jsonstream writes JSON in little memory, however long its strings are.
//
// An encoder holds each string whole, and escaping can make a program's output six
// times larger. So the encoder gets a placeholder for each long string, and the
// string is written in the placeholder's place, a chunk at a time.
package jsonstream

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// chunkBytes is how much of a string is escaped at once. A string up to this size is left to the encoder.
const chunkBytes = 32 << 10

// placeholder is random and never written, so no input can hold it.
var placeholder = rand.Text()

// lenient keeps what a program printed or returned from stopping a write.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Write writes value as compact JSON, with U+FFFD for bytes that are not UTF-8.
func Write(w io.Writer, value any, options ...json.Options) error {
	return NewEncoder(w, options...).Encode(value)
}

// Encoder writes any number of values. No call of its writer ends inside a character.
type Encoder struct {
	out     splicer
	options json.Options
}

// NewEncoder returns an encoder that writes to w.
func NewEncoder(w io.Writer, options ...json.Options) *Encoder {
	e := &Encoder{out: splicer{to: w}}
	marshalers := json.JoinMarshalers(json.MarshalToFunc(marshalResult), json.MarshalToFunc(e.marshalText), json.MarshalToFunc(e.marshalBytes))
	e.options = json.JoinOptions(lenient, json.WithMarshalers(marshalers), json.JoinOptions(options...))
	return e
}

// Encode is Write for the encoder's writer. It writes nothing between values.
func (e *Encoder) Encode(value any) error {
	e.out.pending = nil
	return json.MarshalWrite(&e.out, value, e.options)
}

// marshalResult gives what Result.MarshalJSON gives, which would build it all in memory.
func marshalResult(encoder *jsontext.Encoder, result *jobs.Result) error {
	if result.State != jobs.StateDone {
		return json.MarshalEncode(encoder, &result.Progress)
	}
	type fields jobs.Result
	return json.MarshalEncode(encoder, (*fields)(result))
}

func (e *Encoder) marshalText(encoder *jsontext.Encoder, text *string) error {
	if len(*text) <= chunkBytes {
		return errors.ErrUnsupported
	}
	long := *text
	return e.postpone(encoder, func(w io.Writer) error { return writeText(w, long) })
}

func (e *Encoder) marshalBytes(encoder *jsontext.Encoder, data *[]byte) error {
	if len(*data) <= chunkBytes {
		return errors.ErrUnsupported
	}
	long := *data
	return e.postpone(encoder, func(w io.Writer) error { return writeBase64(w, long) })
}

func (e *Encoder) postpone(encoder *jsontext.Encoder, write func(io.Writer) error) error {
	e.out.pending = append(e.out.pending, write)
	return encoder.WriteToken(jsontext.String(placeholder))
}

// splicer puts the long strings in place of their placeholders. An encoder writes whole tokens, so none is ever split.
type splicer struct {
	to      io.Writer
	pending []func(io.Writer) error
}

func (s *splicer) Write(encoded []byte) (int, error) {
	rest := encoded
	for len(s.pending) > 0 {
		before, after, found := bytes.Cut(rest, []byte(placeholder))
		if !found {
			break
		}
		if _, err := s.to.Write(before); err != nil {
			return 0, err
		}
		if err := s.pending[0](s.to); err != nil {
			return 0, err
		}
		s.pending[0] = nil
		s.pending, rest = s.pending[1:], after
	}
	if _, err := s.to.Write(rest); err != nil {
		return 0, err
	}
	return len(encoded), nil
}

// writeText writes what stands between the quotes of a JSON string.
func writeText(w io.Writer, text string) error {
	var chunk, quoted []byte
	for text != "" {
		chunk = append(chunk[:0], text[:min(len(text), chunkBytes)]...)
		if len(chunk) < len(text) {
			chunk = chunk[:jobs.WholeRunes(chunk)]
		}
		text = text[len(chunk):]
		quoted, _ = jsontext.AppendQuote(quoted[:0], chunk) // It reports the bytes that it has replaced.
		if _, err := w.Write(quoted[1 : len(quoted)-1]); err != nil {
			return err
		}
	}
	return nil
}

func writeBase64(w io.Writer, data []byte) error {
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	if _, err := encoder.Write(data); err != nil {
		return err
	}
	return encoder.Close()
}
