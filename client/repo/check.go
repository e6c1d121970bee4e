package repo

import (
	"bytes"
	"cmp"
	"fmt"

	"example.com/kiln/client/repo/internal/diff"
)

var errExpands = fmt.Errorf("it expands to more than %d MiB", maxTreeBytes>>20)

// checkBinaries refuses a diff whose binary data expands too far. It must run before git sees
// the diff, since git inflates binary data even to list the names.
func checkBinaries(files []diff.File) error {
	var total int64
	for _, change := range files {
		total += change.BinaryBytes
		if total > maxTreeBytes {
			return errExpands
		}
	}
	return nil
}

// checkCopies refuses a short diff whose copies come to more than a tree may have.
func (t *Tree) checkCopies(files []diff.File, targets []string) error {
	// added is the most by which the diff so far may have made each file larger.
	added := map[string]int64{}
	var total int64
	for i, change := range files {
		inherited := int64(len(t.files[change.Source].data)) + added[change.Source]
		added[targets[i]] = min(added[targets[i]]+inherited+change.BinaryBytes+int64(len(change.Text)), maxTreeBytes)
		if change.IsCopy {
			total += inherited
		}
		if total > maxTreeBytes {
			return errExpands
		}
	}
	return nil
}

// checkProse refuses an ambiguous diff: one with a line after a hunk that was read as
// a list item, but that would also delete a line which the file really has.
func (t *Tree) checkProse(files []diff.File, targets []string) error {
	for i, change := range files {
		if change.MayDelete == "" {
			continue
		}
		for line := range bytes.Lines(t.files[cmp.Or(change.Source, targets[i])].data) {
			if string(bytes.TrimRight(line, "\r\n")) == change.MayDelete {
				return fmt.Errorf("%.200q is a change outside any hunk of %q", "-"+change.MayDelete, targets[i])
			}
		}
	}
	return nil
}
