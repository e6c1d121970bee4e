package jobs

import (
	"encoding/base64"
	stdjson "encoding/json"

	"github.com/go-json-experiment/json"
)

// Display is a rich result of code that ran in a Jupyter kernel, such as a plot or a table.
type Display struct {
	Main bool `json:"main" doc:"Whether it is the value of the code's last expression."`
	// Data has a string for most types, in base64 for an image or a PDF, and any value for a type that ends in json.
	Data map[string]stdjson.RawMessage `json:"data" doc:"Its forms by MIME type, as Jupyter gives them. Images are in base64."`
}

// Text returns the form of that MIME type, or "" if it has none that is a string.
func (d Display) Text(mimeType string) (text string) {
	_ = json.Unmarshal(d.Data[mimeType], &text) // Any other value leaves it empty.
	return text
}

// Bytes decodes a form that is in base64, such as image/png. It is nil if there is none.
func (d Display) Bytes(mimeType string) []byte {
	data, err := base64.StdEncoding.DecodeString(d.Text(mimeType))
	if err != nil || len(data) == 0 {
		return nil
	}
	return data
}
