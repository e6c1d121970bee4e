package judge0

import (
	"encoding/base64"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

// maxCallbackBytes holds both streams at Judge0's default limit, in base64.
const maxCallbackBytes = 3 << 20

// Callback returns the body of a submission's callback: the default fields, always in base64.
// Output that would take it past 3 MiB is null, and named in "omitted".
func Callback(result jobs.Result) ([]byte, error) {
	values, shown, remaining := valuesOf(result, options{}), map[string]any{}, maxCallbackBytes
	var omitted []string
	for _, field := range defaultFields {
		data, isText := values[field].([]byte)
		switch size := base64.StdEncoding.EncodedLen(len(data)); {
		case !isText:
			shown[field] = values[field]
		case size == 0:
			shown[field] = nil
		case size > remaining:
			omitted = append(omitted, field)
			shown[field], shown["omitted"] = nil, omitted
		default:
			shown[field], remaining = data, remaining-size
		}
	}
	return json.Marshal(shown, json.Deterministic(true))
}
