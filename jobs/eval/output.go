package eval

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Output is a results file, with the journal that lies beside it until every sample is scored.
type Output struct {
	Path string
	// Journal is nil if Path is no regular file, such as /dev/null.
	Journal  *Journal
	finished bool
}

// OpenOutput checks that results can be written at path. The default is
// human-eval's: beside the last file of samples, or in the working directory if that cannot be.
func OpenOutput(path string, sampleFiles, problemFiles []string) (*Output, error) {
	if path == "" {
		path = defaultOutput(sampleFiles[len(sampleFiles)-1])
	}
	output := &Output{Path: path}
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
			return output, nil
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	var err error
	output.Journal, err = openJournal(path + ".partial")
	return output, err
}

func defaultOutput(sampleFile string) string {
	const suffix = "_results.jsonl"
	info, err := os.Stat(sampleFile)
	switch {
	case err != nil || !info.Mode().IsRegular() || filepath.Dir(sampleFile) == "/dev":
		return "samples" + suffix
	case unix.Access(filepath.Dir(sampleFile), unix.W_OK) != nil:
		return filepath.Base(sampleFile) + suffix
	}
	return sampleFile + suffix
}

// Write writes the plan's results. If that fails, the journal still has them all.
func (o *Output) Write(plan *Plan) error {
	file, err := os.Create(o.Path)
	if err != nil {
		return err
	}
	if err := errors.Join(plan.WriteResults(file), file.Close()); err != nil {
		return err
	}
	o.finished = plan.Score(nil).Unscored == 0
	return nil
}

// Resumable says whether a later run would find any progress.
func (o *Output) Resumable() bool {
	if o.Journal == nil || o.finished {
		return false
	}
	info, err := o.Journal.file.Stat()
	return err != nil || info.Size() > 0
}

// Close keeps the journal only if it is of use to a later run.
func (o *Output) Close() error {
	if o.Journal == nil {
		return nil
	}
	var err error
	if !o.Resumable() {
		err = os.Remove(o.Journal.file.Name())
	}
	return errors.Join(err, o.Journal.file.Close())
}
