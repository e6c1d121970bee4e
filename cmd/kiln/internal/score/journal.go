package score

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/go-json-experiment/json"
)

// journal is a file of a run's progress, from which an interrupted run resumes.
// A nil journal records nothing.
type journal struct {
	file     *os.File
	batches  []string
	outcomes map[string]*outcome
}

// entry is one line of a journal: a batch that was submitted, or a sample that was scored.
type entry struct {
	Batch   string   `json:"batch,omitzero"`
	Sample  string   `json:"sample,omitzero"`
	Outcome *outcome `json:"outcome,omitzero"`
}

// openJournal reads the journal at path, or starts one, and locks it against other runs.
func openJournal(path string) (*journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	j := &journal{file: file, outcomes: map[string]*outcome{}}
	// Any other failure means a file system without locks, which is no reason to stop.
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errors.Join(fmt.Errorf("another run is writing %s; wait for it, or choose another results file", path), file.Close())
	}
	if err := j.read(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return j, nil
}

func (j *journal) read() error {
	data, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	for line := range bytes.Lines(data) {
		// A line that a crash cut short only means that its sample runs again.
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			continue
		}
		switch {
		case e.Batch != "":
			j.batches = append(j.batches, e.Batch)
		case e.Outcome != nil:
			j.outcomes[e.Sample] = e.Outcome
		}
	}
	if len(data) > 0 && !bytes.HasSuffix(data, []byte("\n")) {
		_, err = j.file.WriteString("\n")
	}
	return err
}

func (j *journal) append(e entry) error {
	if j == nil {
		return nil
	}
	line, err := json.Marshal(e)
	if err == nil {
		_, err = j.file.Write(append(line, '\n'))
	}
	return err
}
