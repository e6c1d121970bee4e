package sandboxfusion

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

const (
	defaultTimeoutSeconds = 10
	// maxRequestBytes holds the largest blob in base64: tinker-cookbook sends all of a problem's tests as one file.
	maxRequestBytes = 384 << 20
	// These two are what a job may have. They are checked while decoding.
	maxFiles      = 200_000
	maxFetchFiles = 256
)

// request is the body of /run_code. As in SandboxFusion, unknown fields are ignored.
type request struct {
	Code           *text       `json:"code"`
	Language       string      `json:"language"`
	Stdin          *text       `json:"stdin"`
	CompileTimeout jobs.Amount `json:"compile_timeout"`
	RunTimeout     jobs.Amount `json:"run_timeout"`
	MemoryLimitMB  float64     `json:"memory_limit_MB"`
	Files          files       `json:"files"`
	FetchFiles     fetchFiles  `json:"fetch_files"`
}

// fieldNames gives the request's name for each field of a job that admission may refuse.
var fieldNames = strings.NewReplacer(
	"limits.wall_seconds", "run_timeout", "limits.compile_seconds", "compile_timeout",
	"limits.memory_mb", "memory_limit_MB", "collect", "fetch_files",
)

func parseRequest(body []byte) (*request, error) {
	var r request
	// Model output may hold half a character, which must fail as a program, not as a request.
	// Looking for repeated names would take memory for each name, even in a field that is ignored.
	if err := json.Unmarshal(body, &r, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		if invalid, ok := errors.AsType[*jobs.FieldError](err); ok {
			return nil, invalid
		}
		return nil, jobs.Explain(err, reflect.TypeOf(r))
	}
	switch {
	case r.Code == nil:
		return nil, &jobs.FieldError{Field: "code", Problem: "is missing"}
	case r.Language == "":
		return nil, &jobs.FieldError{Field: "language", Problem: "is missing"}
	}
	return &r, nil
}

// text is a JSON string that is copied only once, since it may be most of the request.
type text []byte

func (t *text) UnmarshalJSON(value []byte) error {
	if jsontext.Value(value).Kind() != '"' {
		return errors.New("must be a string")
	}
	// The decoder has checked the syntax. The only error left is half a character, which becomes U+FFFD.
	*t, _ = jsontext.AppendUnquote(make([]byte, 0, len(value)), value)
	return nil
}

// files holds the decoded contents by path, without those that SandboxFusion skips.
type files map[string]jobs.Content

func (f *files) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*f = files{}
	start, err := decoder.ReadToken()
	if err != nil || start.Kind() == 'n' {
		return err
	}
	if start.Kind() != '{' {
		return &jobs.FieldError{Field: "files", Problem: "must be an object"}
	}
	for count := 0; decoder.PeekKind() != '}'; count++ {
		if count == maxFiles {
			return &jobs.FieldError{Field: "files", Problem: fmt.Sprintf("has more than the maximum of %d files", maxFiles)}
		}
		if err := f.readOne(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.ReadToken()
	return err
}

func (f *files) readOne(decoder *jsontext.Decoder) error {
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	name := token.String()
	value, err := decoder.ReadValue()
	if err != nil || value.Kind() == 'n' || strings.Contains(name, "IGNORE_THIS_FILE") {
		return err
	}
	data, ok := decodeBase64(value)
	if !ok {
		return &jobs.FieldError{Field: "files", Problem: fmt.Sprintf("the content of %.80q is not base64", name)}
	}
	(*f)[path.Clean(name)] = jobs.Content{Data: data}
	return nil
}

// decodeBase64 decodes a JSON string, and copies it first only if it has escapes.
func decodeBase64(value jsontext.Value) (data []byte, ok bool) {
	if value.Kind() != '"' {
		return nil, false
	}
	encoded := text(value[1 : len(value)-1])
	if bytes.IndexByte(encoded, '\\') >= 0 {
		_ = encoded.UnmarshalJSON(value) // It is a string.
	}
	data, err := base64.StdEncoding.AppendDecode([]byte{}, encoded)
	return data, err == nil
}

// fetchFiles holds the paths that the answer is to bring back.
type fetchFiles []string

func (f *fetchFiles) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*f = nil
	notPaths := &jobs.FieldError{Field: "fetch_files", Problem: "must be a list of strings"}
	start, err := decoder.ReadToken()
	if err != nil || start.Kind() == 'n' {
		return err
	}
	if start.Kind() != '[' {
		return notPaths
	}
	for {
		token, err := decoder.ReadToken()
		switch {
		case err != nil, token.Kind() == ']':
			return err
		case token.Kind() != '"':
			return notPaths
		case len(*f) == maxFetchFiles:
			return &jobs.FieldError{Field: "fetch_files", Problem: fmt.Sprintf("has more than the maximum of %d paths", maxFetchFiles)}
		}
		*f = append(*f, token.String())
	}
}
