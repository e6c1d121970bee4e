package jobs

import (
	"bytes"
	stdjson "encoding/json"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxCases is the most cases that one job may have.
const MaxCases = 10_000

// Cases is a list of cases, or the digest of a blob that holds them as JSON Lines.
type Cases struct {
	List []Case
	Blob string
}

// Case is one run of a job's program. With an entry point it has Call and
// Expected; otherwise it has the other fields.
type Case struct {
	Name           string   `json:"name,omitzero"`
	Group          string   `json:"group,omitzero" doc:"One of the job's groups."`
	Stdin          *Content `json:"stdin,omitzero"`
	Args           []string `json:"args,omitzero"`
	ExpectedStdout *Content `json:"expected_stdout,omitzero"`

	Call []stdjson.RawMessage `json:"call,omitzero" doc:"The arguments of the entry point."`
	// Expected is nil when absent. JSON's null is a value here.
	Expected     stdjson.RawMessage   `json:"expected,omitzero" doc:"The value that the entry point must return."`
	AlsoExpected []stdjson.RawMessage `json:"also_expected,omitzero" doc:"Other values that pass."`
}

// MarshalJSON writes the list, or the reference to its blob.
func (c Cases) MarshalJSON() ([]byte, error) {
	if c.Blob != "" {
		return Content{Blob: c.Blob}.MarshalJSON()
	}
	return json.Marshal(c.List)
}

// UnmarshalJSON reads either form, strictly.
func (c *Cases) UnmarshalJSON(data []byte) error {
	return c.UnmarshalJSONFrom(jsontext.NewDecoder(bytes.NewReader(data)))
}

// UnmarshalJSONFrom is UnmarshalJSON for a caller that tracks where in a job an error lies.
func (c *Cases) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*c = Cases{}
	if decoder.PeekKind() == '[' {
		return json.UnmarshalDecode(decoder, &c.List, json.RejectUnknownMembers(true))
	}
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	var reference Content
	if err := reference.UnmarshalJSON(value); errors.Is(err, errDigestForm) {
		return err
	}
	c.Blob = reference.Blob
	if c.Blob == "" {
		return errors.New(`must be a list of cases or {"blob": "sha256:…"}`)
	}
	return nil
}

// ParseCases reads the JSON Lines of a cases blob. It does not apply MaxItems or
// MaxDepth, so that the blob of any stored job can be read. Decode applies them to one case.
func ParseCases(data []byte) ([]Case, error) {
	var cases []Case
	for line := range bytes.Lines(asUTF8(data)) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if len(cases) == MaxCases {
			return nil, errTooManyCases()
		}
		var c Case
		if err := decodeUnbounded(line, &c); err != nil {
			return nil, Within(element("cases", len(cases)), err)
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// AppendCases appends cases as the JSON Lines that ParseCases reads.
func AppendCases(data []byte, cases []Case) ([]byte, error) {
	for _, c := range cases {
		line, err := json.Marshal(c)
		if err != nil {
			return nil, err
		}
		data = append(append(data, line...), '\n')
	}
	return data, nil
}

func errTooManyCases() error {
	return countLimits["cases"].refusal("cases")
}
