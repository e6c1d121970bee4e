package jobs

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// These limits bound the cost of matching. doublestar tries every combination of a glob's braces against every
// path, so the limits apply to the patterns that the braces expand to. Stars need no limit: they cost at most a
// pattern's length for each byte of a path.
const (
	maxGlobs       = 256
	maxBraceGroups = 32
	// maxGlobPatterns is for one glob, and the other two are for a whole list.
	maxGlobPatterns = 256
	maxListPatterns = 1024
	maxListBytes    = 32 << 10
)

func checkGlobs(field string, globs []string) error {
	if len(globs) > maxGlobs {
		return fieldError(field, "has more than the maximum of %d globs", maxGlobs)
	}
	var total expansion
	for i, glob := range globs {
		size, err := checkGlob(glob)
		if err != nil {
			return Within(element(field, i), err)
		}
		total = total.or(size)
	}
	if total.patterns > maxListPatterns || total.bytes > maxListBytes {
		return fieldError(field, "expands to more than the maximum of %d patterns or %d KiB; use fewer braces and wildcards", maxListPatterns, maxListBytes>>10)
	}
	return nil
}

// checkGlob returns what a valid glob expands to.
func checkGlob(glob string) (expansion, error) {
	if len(glob) > maxPathBytes {
		return expansion{}, fieldError("", "is longer than the maximum of %d bytes", maxPathBytes)
	}
	if glob == "" || !doublestar.ValidatePattern(glob) {
		return expansion{}, fieldError("", "%s is not a glob; write one such as out/**/*.json", quote(glob))
	}
	clean, err := cleanGlob(glob)
	if err != nil {
		return expansion{}, err
	}
	// A glob may be matched in either form, and cleaning can change how its braces pair up.
	size, err := checkExpansion(glob)
	if err != nil || clean == glob {
		return size, err
	}
	cleanSize, err := checkExpansion(clean)
	return expansion{patterns: max(size.patterns, cleanSize.patterns), bytes: max(size.bytes, cleanSize.bytes)}, err
}

// cleanGlob returns the plain form of a glob. An absolute one must not reach the sandbox's own directories.
func cleanGlob(glob string) (string, error) {
	if !path.IsAbs(glob) {
		return CleanPath(glob)
	}
	clean, err := cleanDirectory(glob)
	if base, rest := doublestar.SplitPattern(clean); err == nil && base == "/" && (rest == "" || rest == "**" || strings.Contains(rest, "/")) {
		return "", fieldError("", "would search the whole sandbox; begin it with a directory, as in /logs/**/*.xml")
	}
	return clean, err
}

func checkExpansion(glob string) (expansion, error) {
	if !strings.ContainsAny(glob, "*{") {
		return expansion{patterns: 1}, nil // It is compared once, whatever its length.
	}
	size := expand(glob)
	switch {
	case size.groups > maxBraceGroups:
		return size, fieldError("", "%s has more than the maximum of %d pairs of braces", quote(glob), maxBraceGroups)
	case size.patterns > maxGlobPatterns || size.bytes > maxListBytes:
		return size, fieldError("", "the braces of %s expand to more than the maximum of %d patterns or %d KiB; use wildcards", quote(glob), maxGlobPatterns, maxListBytes>>10)
	}
	return size, nil
}

// expansion is the size of the patterns without braces that a glob stands for.
type expansion struct{ patterns, bytes, groups int }

// saturated is above every limit, and keeps products from overflowing.
const saturated = 1 << 20

// or is the expansion of two alternatives.
func (e expansion) or(other expansion) expansion {
	return expansion{min(e.patterns+other.patterns, saturated), min(e.bytes+other.bytes, saturated), e.groups + other.groups}
}

// then is the expansion of one part followed by another.
func (e expansion) then(next expansion) expansion {
	return expansion{min(e.patterns*next.patterns, saturated), min(e.bytes*next.patterns+next.bytes*e.patterns, saturated), e.groups + next.groups}
}

func literal(size int) expansion { return expansion{patterns: 1, bytes: size} }

// expand measures a glob's expansion without making it.
func expand(glob string) expansion {
	// A group is an open brace: what came before it, and its finished alternatives.
	type group struct{ before, alternatives expansion }
	var open []group
	current := literal(0)
	for i := 0; i < len(glob); i++ {
		last := len(open) - 1
		switch char := glob[i]; {
		case char == '\\':
			current = current.then(literal(2))
			i++
		case char == '[' && !isPlainClass(glob[i+1:]):
			return worstExpansion(glob)
		case char == '{':
			open = append(open, group{before: current, alternatives: expansion{groups: 1}})
			current = literal(0)
		case char == ',' && last >= 0:
			open[last].alternatives = open[last].alternatives.or(current)
			current = literal(0)
		case char == '}' && last >= 0:
			current = open[last].before.then(open[last].alternatives.or(current))
			open = open[:last]
		default:
			current = current.then(literal(1))
		}
	}
	if len(open) > 0 {
		return worstExpansion(glob)
	}
	return current
}

// isPlainClass says whether the character class that rest continues has no bearing on braces.
// doublestar's own passes over a pattern disagree about where the other kinds end.
func isPlainClass(rest string) bool {
	class, _, closed := strings.Cut(rest, "]")
	return closed && strings.TrimLeft(class, "!^") != "" && !strings.ContainsAny(class, `{},\`)
}

// worstExpansion returns an upper bound for any way in which the braces may pair up: each comma can at most double
// the patterns.
func worstExpansion(glob string) expansion {
	size := literal(len(glob))
	size.groups = strings.Count(glob, "{")
	if size.groups > 0 {
		for range strings.Count(glob, ",") {
			size = size.then(expansion{patterns: 2})
		}
	}
	return size
}
