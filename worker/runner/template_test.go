package runner

import (
	"fmt"
	"strings"
	"testing"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs"
)

func TestAJobsTextMakesNoLargeOrLastingPattern(t *testing.T) {
	languages, err := jobs.LoadLanguages("")
	if err != nil {
		t.Fatal(err)
	}
	golang, err := languages.Find("go")
	if err != nil {
		t.Fatal(err)
	}
	expand := func(name string) func() {
		values := &scope{language: golang, Tests: "func TestMain(" + name + " *testing.M) {}"}
		return func() {
			if _, err := values.expandMap(golang.Tests.Sources); err != nil {
				t.Error(err)
			}
		}
	}
	costtest.Linear(t, 100_000, 4*costtest.MiB, func(size int) func() { return expand(strings.Repeat("m", size)) })
	for i := range 2 * memoEntries {
		expand(fmt.Sprint("m", i))()
	}
	if kept := patterns.values.Len(); kept > memoEntries {
		t.Errorf("%d patterns are kept", kept)
	}
}
