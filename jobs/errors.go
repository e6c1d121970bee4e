package jobs

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// FieldError says which field of the caller's input is wrong, and how to mend it.
type FieldError struct {
	// Field is a path such as limits.memory_mb or cases[2].stdin. It is empty for the whole input.
	Field   string
	Problem string
}

func (e *FieldError) Error() string {
	if e.Field == "" {
		return e.Problem
	}
	return e.Field + ": " + e.Problem
}

func fieldError(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// Within returns a *FieldError with parent put before its field's path. It returns any other error unchanged.
func Within(parent string, err error) error {
	var inner *FieldError
	if !errors.As(err, &inner) {
		return err
	}
	separator := "."
	if inner.Field == "" || strings.HasPrefix(inner.Field, "[") {
		separator = ""
	}
	return &FieldError{Field: parent + separator + inner.Field, Problem: inner.Problem}
}

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

// member is the path of a key in an object. An odd key is quoted, so that it stays text.
func member(parent, key string) string {
	switch {
	case !plainName.MatchString(key):
		return parent + "[" + quote(key) + "]"
	case parent == "":
		return key
	default:
		return parent + "." + key
	}
}

func element(parent string, index int) string { return parent + "[" + strconv.Itoa(index) + "]" }

// quote shows the caller's text in a message, cut to a readable length.
func quote(text string) string {
	const maxBytes = 80
	if len(text) > maxBytes {
		return strconv.Quote(strings.ToValidUTF8(text[:maxBytes], "")) + "…"
	}
	return strconv.Quote(text)
}

// nearest returns the known word that is most like word, or "" if none is like it.
func nearest(word string, known []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	// A slip changes up to two letters of a short word, and a third of a long one.
	best, bestDistance := "", 2*min(max(2, len(word)/3), (len(word)+1)/2)+1
	for _, candidate := range known {
		distance := 2 * levenshtein.ComputeDistance(word, candidate)
		if min(len(word), len(candidate)) >= 3 && (strings.Contains(candidate, word) || strings.Contains(word, candidate)) {
			// A word that contains the other is a better match than its edit distance suggests, as memory is for
			// memory_mb.
			distance = min(distance, 3)
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}
