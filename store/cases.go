package store

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/internal/jsonstream"
	"example.com/kiln/jobs"
)

var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return writer
}}

// packCases returns the cases as gzipped JSON.
func packCases(cases []jobs.CaseResult) ([]byte, error) {
	var packed bytes.Buffer
	writer := compressors.Get().(*gzip.Writer)
	writer.Reset(&packed)
	err := errors.Join(jsonstream.Write(writer, cases), writer.Close())
	writer.Reset(nil) // The pool must not keep the buffer alive.
	compressors.Put(writer)
	return packed.Bytes(), err
}

// unpackCases reads what packCases wrote. A JSON decoder would buffer each string in its escaped form, which can be six
// times as large as the output. So unpackCases takes the streams out of each case, unescapes them in chunks, and decodes only the rest.
func unpackCases(packed []byte) ([]jobs.CaseResult, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	reader, cases := caseReader{in: bufio.NewReader(unzipped)}, []jobs.CaseResult{}
	for {
		next, err := reader.in.ReadByte()
		if err != nil {
			return nil, err
		}
		switch next {
		case '{':
			one, err := reader.readCase()
			if err != nil {
				return nil, err
			}
			cases = append(cases, one)
		case ']':
			return cases, nil
		}
	}
}

// unescapeBytes is how much of a stream's JSON is unescaped at once.
const unescapeBytes = 32 << 10

// caseReader reads cases from compact JSON. It reuses its buffers from one case to the next.
type caseReader struct {
	in                  *bufio.Reader
	rest, quoted, plain []byte
}

// streamNames are the fields that are taken out of a case, each spelled as it appears before its value.
var streamNames = [...]string{`"stdout":`, `"stderr":`, `"stdout_base64":`, `"stderr_base64":`}

// readCase reads a case whose opening brace has been read.
func (r *caseReader) readCase() (jobs.CaseResult, error) {
	var streams [len(streamNames)]string
	r.rest = append(r.rest[:0], '{')
	for depth := 1; depth > 0; {
		next, err := r.in.ReadByte()
		if err != nil {
			return jobs.CaseResult{}, err
		}
		switch next {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if next != '"' {
			r.rest = append(r.rest, next)
			continue
		}
		if stream := r.nextStream(); depth == 1 && stream >= 0 {
			r.rest = append(r.rest, "null"...)
			streams[stream], err = r.readText()
		} else {
			err = r.copyString()
		}
		if err != nil {
			return jobs.CaseResult{}, err
		}
	}

	var one jobs.CaseResult
	var stdoutErr, stderrErr error
	err := json.Unmarshal(r.rest, &one, lenient)
	one.Stdout, one.Stderr, one.Returned = streams[0], streams[1], withinDepth(one.Returned)
	one.StdoutBase64, stdoutErr = fromBase64(streams[2])
	one.StderrBase64, stderrErr = fromBase64(streams[3])
	return one, errors.Join(err, stdoutErr, stderrErr)
}

// nextStream returns the place in streamNames of the name that was just read, or -1.
func (r *caseReader) nextStream() int {
	for i, name := range streamNames {
		if bytes.HasSuffix(r.rest, []byte(name)) {
			return i
		}
	}
	return -1
}

// copyString adds to rest a string whose opening quote has been read.
func (r *caseReader) copyString() error {
	r.rest = append(r.rest, '"')
	for escaped := false; ; {
		next, err := r.in.ReadByte()
		if err != nil {
			return err
		}
		r.rest = append(r.rest, next)
		if next == '"' && !escaped {
			return nil
		}
		escaped = next == '\\' && !escaped
	}
}

// readText returns the text of a string whose opening quote has been read.
func (r *caseReader) readText() (string, error) {
	var chunks []string
	r.quoted = append(r.quoted[:0], '"')
	// inEscape counts the bytes that are still to come of an escape.
	for inEscape := 0; ; {
		next, err := r.in.ReadByte()
		if err != nil {
			return "", err
		}
		ended := inEscape == 0 && next == '"'
		if ended || inEscape == 0 && len(r.quoted) >= unescapeBytes && utf8.RuneStart(next) {
			r.quoted = append(r.quoted, '"')
			if r.plain, err = jsontext.AppendUnquote(r.plain[:0], r.quoted); err != nil {
				return "", err
			}
			chunks = append(chunks, string(r.plain))
			r.quoted = r.quoted[:1]
		}
		switch {
		case ended:
			return strings.Join(chunks, ""), nil
		case inEscape == 1 && next == 'u':
			inEscape = len("0000")
		case inEscape > 0:
			inEscape--
		case next == '\\':
			inEscape = 1
		}
		r.quoted = append(r.quoted, next)
	}
}

func fromBase64(text string) ([]byte, error) {
	if text == "" {
		return nil, nil
	}
	data := make([]byte, base64.StdEncoding.DecodedLen(len(text)))
	size, err := base64.StdEncoding.Decode(data, []byte(text))
	return data[:size], err
}
