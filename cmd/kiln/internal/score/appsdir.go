package score

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// appsTestsFile is in each problem's directory in APPS's own archive.
const appsTestsFile = "input_output.json"

// readAPPSDirectory returns the record that Hugging Face's copy of APPS has for such a directory.
func readAPPSDirectory(dir string) ([]byte, error) {
	whole, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	record := map[string]string{"problem_id": filepath.Base(whole)}
	for field, name := range map[string]string{"input_output": appsTestsFile, "solutions": "solutions.json", "metadata": "metadata.json"} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		record[field] = string(text)
	}
	return json.Marshal(record, jsontext.AllowInvalidUTF8(true))
}
