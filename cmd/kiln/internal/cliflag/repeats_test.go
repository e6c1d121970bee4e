package cliflag

import (
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func TestJoinedGlobsMatchWhatEachDoes(t *testing.T) {
	glob := JoinGlobs([]string{"./a,b.xml", "{c,d}/*.xml", "**/e.xml"})
	for name, want := range map[string]bool{"a,b.xml": true, "d/x.xml": true, "e.xml": true, "x/y/e.xml": true, "a": false, "b.xml": false} {
		if got, err := doublestar.Match(glob, name); err != nil || got != want {
			t.Errorf("%s against %s: %v, %v", glob, name, got, err)
		}
	}
}
