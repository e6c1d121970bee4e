package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/kiln/sandbox"
	"example.com/kiln/worker/runner/setupcache"
)

// setupInputs describes the job's files that match setup.inputs, which are the only ones that a cached set-up sees.
type setupInputs struct {
	// sums maps each input's path to its mode, link target and hash. If several layers have a path, the last one counts.
	sums map[string]string
	// otherTimes holds the distinct modification times of the other files, in order.
	otherTimes []time.Time
}

// readInputs finds the files that globs match, or that lie in a directory which they match.
func readInputs(ctx context.Context, layers []layer, globs []string) (*setupInputs, error) {
	var patterns []string
	for _, glob := range globs {
		patterns = append(patterns, path.Clean(glob), path.Join(glob, "**"))
	}
	inputs := &setupInputs{sums: map[string]string{}}
	for _, layer := range layers {
		err := layer.tree(func(entry sandbox.Entry, content io.Reader) error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if !slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, entry.Path) }) {
				inputs.otherTimes = append(inputs.otherTimes, entry.ModTime)
				return nil
			}
			sum := sha256.New()
			_, err := io.Copy(sum, content)
			inputs.sums[entry.Path] = fmt.Sprintf("%o %q %x", entry.Mode, entry.Link, sum.Sum(nil))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(inputs.otherTimes, time.Time.Compare)
	inputs.otherTimes = slices.CompactFunc(inputs.otherTimes, time.Time.Equal)
	return inputs, nil
}

func (in *setupInputs) has(path string) bool { return in.sums[path] != "" }

// only narrows a tree to the inputs, and gives them all one modification time, since their own times are not in the cache key.
func (in *setupInputs) only(tree sandbox.Tree, modified time.Time) sandbox.Tree {
	return func(visit sandbox.Visitor) error {
		return tree(func(entry sandbox.Entry, content io.Reader) error {
			if !in.has(entry.Path) {
				return nil
			}
			entry.ModTime = modified
			return visit(entry, content)
		})
	}
}

// timeFor returns the modification time with which one of the job's files is laid over a cached set-up,
// so that tools such as make rebuild what they must and no more. An input is as old as it was for the
// set-up. Any other file is newer than all that the set-up wrote, and such files keep their order.
func (in *setupInputs) timeFor(setup *setupcache.Entry, path string, own time.Time) time.Time {
	if in.has(path) {
		return setup.Began
	}
	if own.Unix() <= 0 {
		return own // The file has no time, so it gets the time at which it is placed.
	}
	rank, _ := slices.BinarySearchFunc(in.otherTimes, own, time.Time.Compare)
	if earliest := setup.Ended.Add(time.Duration(rank) * time.Microsecond); own.Before(earliest) {
		return earliest
	}
	return own
}

// over applies timeFor to a tree.
func (in *setupInputs) over(setup *setupcache.Entry, tree sandbox.Tree) sandbox.Tree {
	return func(visit sandbox.Visitor) error {
		return tree(func(entry sandbox.Entry, content io.Reader) error {
			entry.ModTime = in.timeFor(setup, entry.Path, entry.ModTime)
			return visit(entry, content)
		})
	}
}

// cacheKey hashes all that the set-up's commands can see.
func (s *stage) cacheKey(inputs *setupInputs) string {
	hash, setup := sha256.New(), s.job.Setup
	fmt.Fprintf(hash, "%q %q %q %q %q %q %d", s.task.Tenant, s.imageForCache(), setup.Commands, s.env.list(), s.dir, s.spec.Writable, s.spec.GPUs)
	fmt.Fprintf(hash, " %q %t %t %t", s.user, s.spec.Disk, s.sharesWorkDir(), s.mountsLayers())
	if setup.Network != nil {
		fmt.Fprintf(hash, " %q", setup.Network.Allow)
	}
	for _, path := range slices.Sorted(maps.Keys(inputs.sums)) {
		fmt.Fprintf(hash, " %q %s", path, inputs.sums[path])
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// imageForCache identifies the image. Each worker builds its own copy of a built-in one, with a digest of its own.
// A set-up that cannot change the image suits any of those copies, so that one worker's serves the others.
func (s *stage) imageForCache() string {
	if spec := s.spec; spec.Image.Recipe != "" && !spec.Root && !spec.Disk && len(spec.Writable) == 0 {
		return spec.Image.Recipe
	}
	return s.spec.Image.Digest
}
