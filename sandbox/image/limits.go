package image

import (
	"archive/tar"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// These two are for one layer, or for one tar of a root directory.
	maxEntries       = 10_000_000
	maxUnpackedBytes = 256 << 30

	// Finding a path takes a system call for each part of each of its parents.
	maxPathBytes = 4096
	maxPathParts = 256

	maxRecipeBytes = 4 << 20
	maxRecipeKeys  = 10_000
)

// tally counts what an archive has unpacked to so far.
type tally struct{ entries, bytes int64 }

// add refuses an entry that passes a limit, before any of it is written. A sparse file counts with its holes.
func (t *tally) add(header *tar.Header) error {
	t.entries++
	switch {
	case t.entries > maxEntries:
		return fmt.Errorf("the archive has more than the maximum of %d entries", maxEntries)
	case header.Size > maxUnpackedBytes-t.bytes:
		return fmt.Errorf("the archive unpacks to more than the maximum of %d GiB", maxUnpackedBytes>>30)
	}
	t.bytes += max(header.Size, 0)
	return nil
}

func checkPathSize(name string) error {
	if len(name) > maxPathBytes || strings.Count(name, "/") > maxPathParts {
		return fmt.Errorf("the path is longer than the maximum of %d bytes or %d parts", maxPathBytes, maxPathParts)
	}
	return nil
}

// checkKeys refuses the mappings that are costly to decode: yaml compares every
// two keys of one, and makes an error for each pair that is equal.
func checkKeys(node *yaml.Node) error {
	if node.Kind == yaml.MappingNode {
		if len(node.Content) > 2*maxRecipeKeys {
			return fmt.Errorf("line %d: the mapping has more than the maximum of %d keys", node.Line, maxRecipeKeys)
		}
		lines := map[string]int{}
		for i := 0; i < len(node.Content); i += 2 {
			key := node.Content[i]
			if first, seen := lines[key.Value]; seen {
				return fmt.Errorf("line %d: mapping key %.200q already defined at line %d", key.Line, key.Value, first)
			}
			lines[key.Value] = key.Line
		}
	}
	for _, child := range node.Content {
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}
