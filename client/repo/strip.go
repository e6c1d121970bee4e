package repo

import (
	"os"
	"path"
	"regexp"
	"strings"

	"example.com/kiln/client/repo/internal/diff"
)

var (
	// namePair matches the two names in a file's header.
	namePair = regexp.MustCompile(`(?m)^diff --git (\S+) (\S+)$|^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n@@ `)
	prefixed = regexp.MustCompile(`^"?\w/`)
)

// stripOption returns -p1 if a diff's names start with a prefix such as a/ and b/, and -p0 if not.
// Stripping a prefix that is not there would create a new file outside its directory.
func stripOption(files []diff.File) string {
	for _, file := range files {
		pair := namePair.FindStringSubmatch(file.Text)
		if pair == nil {
			continue
		}
		before, after := pair[1]+pair[3], pair[2]+pair[4]
		_, restBefore, _ := strings.Cut(before, "/")
		_, restAfter, _ := strings.Cut(after, "/")
		switch {
		case prefixed.MatchString(before), prefixed.MatchString(after), before != after && restBefore != "" && restBefore == restAfter:
			return "-p1"
		case before == after, before == os.DevNull, after == os.DevNull, path.Dir(before) == path.Dir(after):
			return "-p0"
		}
	}
	return "-p1"
}
