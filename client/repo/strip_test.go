package repo

import (
	"testing"

	"example.com/kiln/client/repo/internal/diff"
)

func TestAPrefixOfAnyNameIsStripped(t *testing.T) {
	for text, want := range map[string]string{
		"diff --git old/d/f new/d/f\n--- /dev/null\n+++ new/d/f\n@@ -0,0 +1 @@\n": "-p1",
		"diff --git dir/f dir/f\n--- /dev/null\n+++ dir/f\n@@ -0,0 +1 @@\n":       "-p0",
	} {
		if got := stripOption([]diff.File{{Text: text}}); got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}
