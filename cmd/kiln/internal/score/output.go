package score

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// output is a results file, with the journal that lies beside it until every sample is scored.
type output struct {
	path string
	// journal is nil if path is no regular file, such as /dev/null.
	journal  *journal
	finished bool
}

// openOutput checks that results can be written at path. The default is
// human-eval's: beside the last file of samples, or in the working directory if that cannot be.
func openOutput(path string, sampleFiles, problemFiles []string) (*output, error) {
	if path == "" && len(sampleFiles) == 0 {
		path = "reference" + resultsSuffix
	} else if path == "" {
		path = defaultOutput(sampleFiles[len(sampleFiles)-1])
	}
	o := &output{path: path}
	if info, err := os.Stat(path); err == nil {
		for _, input := range slices.Concat(sampleFiles, problemFiles) {
			if other, err := os.Stat(input); err == nil && os.SameFile(info, other) {
				return nil, fmt.Errorf("%s is an input; choose another file", path)
			}
		}
		if info.IsDir() {
			return nil, fmt.Errorf("%s is a directory; name a file", path)
		}
		if !info.Mode().IsRegular() || filepath.Dir(path) == "/dev" {
			return o, nil
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	var err error
	o.journal, err = openJournal(path + ".partial")
	return o, err
}

const resultsSuffix = "_results.jsonl"

func defaultOutput(sampleFile string) string {
	info, err := os.Stat(sampleFile)
	switch {
	case err != nil || !info.Mode().IsRegular() || filepath.Dir(sampleFile) == "/dev":
		return "samples" + resultsSuffix
	case unix.Access(filepath.Dir(sampleFile), unix.W_OK) != nil:
		return filepath.Base(sampleFile) + resultsSuffix
	}
	return sampleFile + resultsSuffix
}

// write writes the plan's results. If that fails, the journal still has them all.
func (o *output) write(plan *plan) error {
	file, err := os.Create(o.path)
	if err != nil {
		return err
	}
	if err := errors.Join(plan.writeResults(file), file.Close()); err != nil {
		return err
	}
	o.finished = plan.totals(nil).Unscored == 0
	return nil
}

// resumable says whether a later run would find any progress.
func (o *output) resumable() bool {
	if o.journal == nil || o.finished {
		return false
	}
	info, err := o.journal.file.Stat()
	return err != nil || info.Size() > 0
}

// close keeps the journal only if it is of use to a later run.
func (o *output) close() {
	if o.journal == nil {
		return
	}
	// Neither failure loses a result.
	if !o.resumable() {
		_ = os.Remove(o.journal.file.Name())
	}
	_ = o.journal.file.Close()
}
