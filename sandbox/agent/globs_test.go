package agent

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/kiln/sandbox/wire"
)

func FuzzTheWalkSkipsNoMatch(f *testing.F) {
	for glob, name := range map[string]string{
		"out/**/*.json": "out/a/b.json", "{a/b,c}/d": "a/b/d", "[ab]/b": "a/b", `a\/b`: "a/b", "*/?/c": "a/b/c", "a***/b": "a/b",
	} {
		f.Add(glob, name)
	}
	f.Fuzz(func(t *testing.T, glob, name string) {
		if !doublestar.ValidatePattern(glob) || !fs.ValidPath(name) || strings.Count(glob, "{") > 6 {
			return // Admission refuses such a glob, and no walk meets such a name.
		}
		if strings.Contains(glob, "[") && strings.ContainsAny(glob, "!^-") {
			return // doublestar may have let a class match a slash, which no shell does.
		}
		set := newGlobSet([]string{glob})
		matches := set.matches(name)
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if !set.mayMatchBeneath(dir) && matches {
				t.Fatalf("%q matches %q, but the walk skips %q", glob, name, dir)
			}
		}
	})
}

func TestTheWalkSkipsWhatNoGlobCanReach(t *testing.T) {
	set := newGlobSet([]string{"[a-z]*.xml", "./out/**", "build/*/report.xml"})
	for dir, want := range map[string]bool{"node_modules": false, "out/a/b": true, "build/a": true, "build/a/b": false} {
		if got := set.mayMatchBeneath(dir); got != want {
			t.Errorf("%s: %t", dir, got)
		}
	}
}

func TestAWalkThatHasMatchedTooLongIsCutShort(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	sender := treeSender{conn: wire.NewConn(new(bytes.Buffer)), request: wire.Get{MaxFiles: 1}, globs: newGlobSet([]string{"*"})}
	sender.globs.spent = maxMatching + 1
	if err := sender.walk(root, ""); err != nil || !sender.truncated || sender.request.MaxFiles != 1 {
		t.Errorf("error %v, truncated %t, room for %d files", err, sender.truncated, sender.request.MaxFiles)
	}
}
