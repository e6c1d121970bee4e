package remote

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAnIgnoreFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{"a\nb\n", "\ufeffa\r\nb\r\n", "a\rb", "\xff\xfea\x00\n\x00b\x00"} {
		name := filepath.Join(t.TempDir(), ".dockerignore")
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		ignored, err := readIgnored(name)
		if err != nil {
			t.Fatal(err)
		}
		for file, want := range map[string]bool{"a": true, "b": true, "c": false} {
			if got, _ := ignored.MatchesOrParentMatches(file); got != want {
				t.Errorf("with %q, ignoring %s is %v", text, file, got)
			}
		}
	}
}
