package judge0

import (
	"bytes"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// maxFormFields is well above a full batch with every option set.
const maxFormFields = 1000

var errTooManyFields = refusal(http.StatusBadRequest, "the form has more than the maximum of %d fields", maxFormFields)

// form holds fields in order, which is what tells the submissions of a batch apart.
type form []field

type field struct{ name, value string }

// parseURLEncoded differs from url.ParseQuery in keeping the order, and in taking a semicolon, which code is full of.
func parseURLEncoded(data []byte) (form, error) {
	fields := form{}
	for pair := range bytes.SplitSeq(data, []byte("&")) {
		if len(fields) == maxFormFields {
			return nil, errTooManyFields
		}
		rawName, rawValue, _ := bytes.Cut(pair, []byte("="))
		name, nameErr := url.QueryUnescape(string(rawName))
		value, valueErr := url.QueryUnescape(string(rawValue))
		if err := errors.Join(nameErr, valueErr); err != nil {
			return nil, refusal(http.StatusBadRequest, "the form's field %.80q is not URL-encoded: %v", rawName, err)
		}
		fields = append(fields, field{name, value})
	}
	return fields, nil
}

func parseMultipart(data []byte, boundary string) (form, error) {
	fields, parts := form{}, multipart.NewReader(bytes.NewReader(data), boundary)
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A form that ends too early wraps it.
			return fields, nil
		}
		var value []byte
		if err == nil {
			value, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, refusal(http.StatusBadRequest, "the body is not a valid multipart form: %.200v", err)
		}
		if len(fields) == maxFormFields {
			return nil, errTooManyFields
		}
		fields = append(fields, field{part.FormName(), string(value)})
	}
}

// shortened returns a copy of an option, cut at a length that its own check refuses.
func shortened(option string) string { return strings.Clone(option[:min(len(option), 2*maxURLBytes)]) }

// decode reads the form as one submission. Contents keep their bytes, and options are read as they are from JSON.
func (f form) decode(s *submission) error {
	options := map[string]string{}
	for _, field := range f {
		value := text(field.value)
		switch field.name {
		case "source_code":
			s.SourceCode = &value
		case "stdin":
			s.Stdin = &value
		case "expected_output":
			s.ExpectedOutput = &value
		case "additional_files":
			s.AdditionalFiles = value
		default:
			options[shortened(field.name)] = shortened(field.value)
		}
	}
	encoded, err := json.Marshal(options, lenient, json.Deterministic(true))
	if err != nil {
		return err
	}
	return body{json: encoded}.decode(s)
}

// batch reads fields named as in submissions[][stdin]. A name that comes again starts the next submission.
func (f form) batch() []body {
	var submissions []body
	for _, next := range f {
		name, inBatch := strings.CutPrefix(next.name, "submissions[][")
		if !inBatch {
			continue
		}
		name = strings.TrimSuffix(name, "]")
		last := len(submissions) - 1
		if last < 0 || slices.ContainsFunc(submissions[last].form, func(f field) bool { return f.name == name }) {
			submissions = append(submissions, body{})
			last++
		}
		submissions[last].form = append(submissions[last].form, field{name, next.value})
	}
	return submissions
}

// addParameters adds the fields that say how to answer, unless the query has them.
func (f form) addParameters(query url.Values) {
	for _, field := range f {
		if slices.Contains([]string{"wait", "base64_encoded", "fields"}, field.name) && !query.Has(field.name) {
			query.Set(field.name, shortened(field.value))
		}
	}
}
