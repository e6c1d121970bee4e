package admit

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

const (
	// readAhead is the most that the decoder is given at once, and so the most that it can read past a job.
	readAhead = 256 << 10
	// maxHeaderBytes is for all of a batch but its jobs and defaults. What is valid takes a few kilobytes.
	maxHeaderBytes = 64 << 10
)

var (
	errValueTooLarge = errors.New("value too large")
	errMoreToCome    = errors.New("the rest of the body has not been received")
)

// span is where a JSON value lies in a body.
type span struct{ start, size int64 }

// layout is where the parts of a batch lie.
type layout struct {
	jobs []span
	// defaults has no size if there are none.
	defaults span
}

// valueLimiter reads a body, and fails as soon as the JSON value being read is too large.
type valueLimiter struct {
	body io.Reader
	// partial says that body is only the start of the request's.
	partial bool
	read    int64
	// valueStart is the offset of the value being read.
	valueStart int64
	// failure is why reading stopped. The decoder reports it as a fault in the JSON.
	failure error
}

func (l *valueLimiter) Read(buffer []byte) (int, error) {
	if l.read-l.valueStart > jobs.MaxJobBytes+readAhead {
		return 0, errValueTooLarge
	}
	n, err := l.body.Read(buffer[:min(len(buffer), readAhead)])
	l.read += int64(n)
	if l.partial && errors.Is(err, io.EOF) {
		err = errMoreToCome
	}
	if err != nil && !errors.Is(err, io.EOF) {
		l.failure = err
	}
	return n, err
}

type splitter struct {
	layout
	limiter valueLimiter
	decoder *jsontext.Decoder
	// field names the value being read.
	field string
}

// split finds a batch's jobs and defaults, and decodes the rest into the struct that header points to.
// If body is partial and has no fault so far, the error is errMoreToCome.
func split(body io.Reader, partial bool, header any) (layout, error) {
	s := &splitter{limiter: valueLimiter{body: body, partial: partial}}
	// These faults are found, and better explained, when each part is decoded.
	s.decoder = jsontext.NewDecoder(&s.limiter, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	rest, err := s.readObject()
	if errors.Is(err, errValueTooLarge) {
		return layout{}, tooLarge(s.field, "is larger than the maximum of %d MiB; upload large inputs as blobs", jobs.MaxJobBytes>>20)
	}
	if s.limiter.failure != nil && errors.Is(err, s.limiter.failure) {
		return layout{}, s.limiter.failure
	}
	if err != nil {
		return layout{}, explainSplit(err)
	}
	if err := jobs.Decode(rest, header); err != nil {
		return layout{}, err
	}
	switch {
	case len(rest) > maxHeaderBytes:
		return layout{}, tooLarge(s.field, "takes the batch's own fields past the maximum of %d KiB", maxHeaderBytes>>10)
	case len(s.jobs) == 0:
		return layout{}, &jobs.FieldError{Field: "jobs", Problem: "is missing or empty; give a list of one or more jobs"}
	}
	return s.layout, nil
}

func explainSplit(err error) error {
	err = jobs.Explain(err, reflect.TypeFor[jobs.Batch]())
	if fault, ok := errors.AsType[*jobs.FieldError](err); ok {
		// The decoder loses the names within a value for which it had to read more.
		fault.Field, _, _ = strings.Cut(fault.Field, `[""]`)
	}
	return err
}

// readObject returns the batch's JSON without its jobs and defaults. It stops once that is past maxHeaderBytes.
func (s *splitter) readObject() (rest []byte, err error) {
	token, err := s.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if token.Kind() != '{' {
		return nil, &jobs.FieldError{Problem: `a batch must be an object, such as {"jobs": […]}`}
	}
	rest = []byte("{")
	for separator := ""; s.decoder.PeekKind() != '}'; separator = "," {
		rest, err = s.appendMember(append(rest, separator...))
		if err != nil {
			return nil, err
		}
		if len(rest) >= maxHeaderBytes {
			return append(rest, '}'), nil
		}
	}
	if _, err := s.decoder.ReadToken(); err != nil {
		return nil, err
	}
	s.field = ""
	_, err = s.decoder.ReadToken()
	switch {
	case err == nil:
		return nil, &jobs.FieldError{Problem: "is not valid JSON: there is more after the batch's closing brace"}
	case !errors.Is(err, io.EOF):
		return nil, err
	}
	return append(rest, '}'), nil
}

func (s *splitter) appendMember(rest []byte) ([]byte, error) {
	value, _, err := s.readValue("")
	if err != nil {
		return nil, err
	}
	rest = append(append(rest, value...), ':')
	name, _ := jsontext.AppendUnquote(nil, value) // A name that is not Unicode is refused later.
	switch kind := s.decoder.PeekKind(); {
	case string(name) == "jobs" && kind == '[':
		return append(rest, "[]"...), s.readJobs()
	case string(name) == "defaults" && kind != 'n':
		_, s.defaults, err = s.readValue("defaults")
		return append(rest, "null"...), err
	case string(name) == "name", string(name) == "webhook":
		value, _, err = s.readValue(string(name))
	default:
		value, _, err = s.readValue("")
	}
	return append(rest, value...), err
}

func (s *splitter) readJobs() error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	for s.decoder.PeekKind() != ']' {
		_, job, err := s.readValue(jobField(len(s.jobs)))
		if err != nil {
			return err
		}
		if len(s.jobs) == jobs.MaxBatchJobs {
			return tooLarge("jobs", "has more than the maximum of %d; split them over several batches", jobs.MaxBatchJobs)
		}
		s.jobs = append(s.jobs, job)
	}
	_, err := s.decoder.ReadToken()
	return err
}

func (s *splitter) readValue(field string) (jsontext.Value, span, error) {
	s.field = field
	value, err := s.decoder.ReadValue()
	end, size := s.decoder.InputOffset(), int64(len(value))
	s.limiter.valueStart = end
	if size > jobs.MaxJobBytes {
		return nil, span{}, errValueTooLarge
	}
	return value, span{end - size, size}, err
}

func jobField(index int) string { return fmt.Sprintf("jobs[%d]", index) }
