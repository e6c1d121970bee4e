package agent

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// maxMatching ends a walk whose globs are too slow for the names that the job has made.
const maxMatching = 30 * time.Second

// globSet matches relative paths against a request's globs.
type globSet struct {
	globs []string
	// segments holds each glob, split at its slashes.
	segments [][]string
	// spent is the time that matching has taken.
	spent time.Duration
}

func newGlobSet(globs []string) *globSet {
	set := &globSet{}
	for _, glob := range globs {
		glob = path.Clean(glob)
		set.globs, set.segments = append(set.globs, glob), append(set.segments, strings.Split(glob, "/"))
	}
	return set
}

func (g *globSet) charge(began time.Time) { g.spent += time.Since(began) }

func (g *globSet) matches(name string) bool {
	defer g.charge(time.Now())
	return slices.ContainsFunc(g.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}

// mayMatchBeneath spares the walk directories such as node_modules that no glob can reach.
func (g *globSet) mayMatchBeneath(dir string) bool {
	defer g.charge(time.Now())
	parts := strings.Split(dir, "/")
	return slices.ContainsFunc(g.segments, func(segments []string) bool {
		for i, part := range parts {
			// Braces may hold a slash, and a segment that is not valid was cut within a class or an escape.
			if strings.Contains(segments[i], "**") || strings.Contains(segments[i], "{") || !doublestar.ValidatePattern(segments[i]) {
				return true
			}
			if i == len(segments)-1 || !doublestar.MatchUnvalidated(segments[i], part) {
				return false
			}
		}
		return true
	})
}
