package admit

import (
	"bytes"
	"errors"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// FuzzReadBatch holds the streaming reader to what decoding the whole body at once gives.
func FuzzReadBatch(f *testing.F) {
	for _, seed := range []string{`{"jobs":[{"code":"x"},{}],"name":"n","defaults":null}`, `{"j\u006fbs":[1]}`, `{"jobs":[{}],}`, `{"jobs":[{}]}x`, `{"jobs":[[`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var whole struct {
			batchHeader
			Defaults jsontext.Value   `json:"defaults"`
			Jobs     []jsontext.Value `json:"jobs"`
		}
		wholeErr := jobs.Decode(body, &whole)
		batch, err := readBatch(t.Context(), unknownTenant, bytes.NewReader(body), &batchHeader{})
		if err != nil {
			if _, explained := errors.AsType[*jobs.Problem](asProblem(err)); !explained || wholeErr == nil && len(whole.Jobs) > 0 {
				t.Fatalf("refused with %v; read whole, %v", err, wholeErr)
			}
			return
		}
		defer batch.body.Close()
		if !jsontext.Value(body).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) || wholeErr == nil && len(batch.jobs) != len(whole.Jobs) {
			t.Fatalf("took %d jobs; read whole, %d and %v", len(batch.jobs), len(whole.Jobs), wholeErr)
		}
		reader := spanReader{body: batch.body.reader()}
		for i, part := range batch.jobs {
			if job, err := reader.read(part); err != nil || !jsontext.Value(job).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
				t.Fatalf("job %d is %q: %v", i, job, err)
			}
		}
	})
}
