package admit

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// storedForm writes a content with many control characters as base64. JSON spends
// six bytes on each, so a job would be stored at several times the size it was sent in.
var storedForm = json.WithMarshalers(json.MarshalToFunc(func(encoder *jsontext.Encoder, content jobs.Content) error {
	controls := 0
	for _, char := range content.Data {
		if char < ' ' && char != '\n' && char != '\t' && char != '\r' {
			controls++
		}
	}
	if 10*controls > len(content.Data) {
		return json.MarshalEncode(encoder, map[string][]byte{"base64": content.Data})
	}
	encoded, err := content.MarshalJSON()
	if err != nil {
		return err
	}
	return encoder.WriteValue(encoded)
}))

// encodeCases is jobs.AppendCases in the stored form.
func encodeCases(cases []jobs.Case) ([]byte, error) {
	var lines []byte
	for _, c := range cases {
		line, err := json.Marshal(c, storedForm)
		if err != nil {
			return nil, err
		}
		lines = append(append(lines, line...), '\n')
	}
	return lines, nil
}
