package judge0

import (
	"bytes"
	"errors"
	"mime"
	"net/http"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/api/admit"
	"example.com/kiln/jobs"
)

// body is what a POST holds: JSON, or else the fields of a form.
type body struct {
	json []byte
	form form
}

// readBody returns the body, and a function that releases its memory reservation.
func readBody(r request) (body, func(), error) {
	data, release, err := admit.ReadBody(r.Context(), r.caller.Tenant.ID, r.Body, jobs.MaxJobBytes)
	if err != nil {
		return body{}, nil, err
	}
	parsed, err := parseBody(r.Header.Get("Content-Type"), data)
	if err != nil {
		release()
		return body{}, nil, err
	}
	return parsed, release, nil
}

func parseBody(contentType string, data []byte) (b body, err error) {
	mediaType, parameters, _ := mime.ParseMediaType(contentType) // Any other type is taken for JSON.
	// curl sends the content type of a form by default, even with JSON.
	looksLikeJSON := bytes.HasPrefix(bytes.TrimSpace(data), []byte("{"))
	switch {
	case len(data) > jobs.MaxJobBytes:
		err = refusal(http.StatusRequestEntityTooLarge, "the request is larger than the maximum of %d MiB", jobs.MaxJobBytes>>20)
	case mediaType == "multipart/form-data":
		b.form, err = parseMultipart(data, parameters["boundary"])
	case mediaType == "application/x-www-form-urlencoded" && !looksLikeJSON:
		b.form, err = parseURLEncoded(data)
	default:
		b.json = data
	}
	return b, err
}

// lenient accepts half a character, and takes the last of two members with one name. Looking for repeated names
// would take memory for each name, even in a field that is ignored.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// decode reads the body as one submission.
func (b body) decode(s *submission) error {
	if b.form != nil {
		return b.form.decode(s)
	}
	if err := json.Unmarshal(b.json, s, lenient); err != nil {
		return jobs.Explain(err, reflect.TypeOf(*s))
	}
	return nil
}

// batch returns the submissions of the body. It stops at one more than a batch may have.
func (b body) batch() ([]body, error) {
	if b.form != nil {
		return b.form.batch(), nil
	}
	var batch struct {
		Submissions submissionList `json:"submissions"`
	}
	if err := json.Unmarshal(b.json, &batch, lenient); err != nil && !errors.Is(err, errEnough) {
		return nil, refusal(http.StatusBadRequest, `the body must be JSON, as in {"submissions": […]}`)
	}
	return batch.Submissions, nil
}

type submissionList []body

var errEnough = errors.New("there are more submissions than a batch may have")

func (l *submissionList) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*l = nil
	start, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	if start.Kind() != '[' {
		return errors.New("must be a list")
	}
	for decoder.PeekKind() != ']' {
		if len(*l) > maxBatchSize {
			return errEnough
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		*l = append(*l, body{json: value.Clone()})
	}
	_, err = decoder.ReadToken()
	return err
}
