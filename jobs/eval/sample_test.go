package eval

import (
	"strings"
	"testing"
)

func TestACodeListCannotMultiplyItsOtherFieldsWithoutBound(t *testing.T) {
	record := func(items int) []byte {
		return []byte(`{"question_id": "q", "note": "` + strings.Repeat("x", 1<<20) + `", "code_list": [""` + strings.Repeat(`,""`, items-1) + `]}`)
	}
	if samples, err := ParseSamples(record(1000), 0); err != nil || len(samples) != 1000 {
		t.Errorf("below the limit: %d samples, %v", len(samples), err)
	}
	if _, err := ParseSamples(record(1025), 0); err == nil || !strings.Contains(err.Error(), "1024 MiB") {
		t.Errorf("past the limit: %v", err)
	}
}
