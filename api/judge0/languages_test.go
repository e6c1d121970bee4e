package judge0

import (
	"testing"

	"example.com/kiln/jobs"
)

// An id whose language kiln does not know is left out of the list without an error.
func TestEachIDNamesOneBuiltInLanguage(t *testing.T) {
	builtIn, err := jobs.LoadLanguages("")
	if err != nil {
		t.Fatal(err)
	}
	available := availableLanguages(builtIn)
	for _, want := range allLanguages {
		if got, _ := findLanguage(available, float64(want.ID)); got != want {
			t.Errorf("id %d finds %+v, not %+v", want.ID, got, want)
		}
	}
}
