// Package jobfile reads a file of jobs into a batch, and reports each fault with its file and line.
package jobfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/internal/spool"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/records"
)

// Options says how to read a file.
type Options struct {
	// Path names the file in messages.
	Path string
	// Name is the batch's label.
	Name string
	// Rules is optional. With it, Read also finds the faults that otherwise only the server would.
	Rules *jobs.Rules
}

// Fault is something wrong with a file. Line is 0 when it is the whole file.
type Fault struct {
	Path    string
	Line    int
	Problem string
}

func (f *Fault) Error() string {
	if f.Line == 0 {
		return f.Path + ": " + f.Problem
	}
	return fmt.Sprintf("%s:%d: %s", f.Path, f.Line, f.Problem)
}

// maxFaults is how many bad lines are worth showing at once.
const maxFaults = 10

// Batch is a file's jobs as the body of a submission. A large one is kept in a temporary file, so it must be
// closed.
type Batch struct {
	options Options
	body    spool.Spool
	// lines holds the line of each job.
	lines []int
}

// Read reads and checks every job in file. If the content is at fault, the error joins one or more *Fault.
func Read(file io.Reader, options Options) (*Batch, error) {
	batch := &Batch{options: options}
	if err := batch.fill(file); err != nil {
		batch.body.Close()
		return nil, err
	}
	return batch, nil
}

func (b *Batch) fill(file io.Reader) error {
	name, _ := jsontext.AppendQuote(nil, jobs.AsText([]byte(b.options.Name)))
	separator := fmt.Sprintf(`{"name":%s,"jobs":[`, name)

	var faults []error
	for record, err := range records.ReadWithin(file, jobs.MaxBatchBytes) {
		if fault := new(records.Error); errors.As(err, &fault) {
			return errors.Join(append(faults, b.fault(fault.Line, fault.Cause))...)
		} else if err != nil {
			return err
		}
		job, err := b.check(record.Data)
		if err != nil {
			faults = append(faults, b.fault(record.Line, err.Error()))
			if len(faults) == maxFaults {
				break
			}
			continue
		}
		if _, err := io.WriteString(&b.body, separator); err != nil {
			return err
		}
		if _, err := b.body.Write(job); err != nil {
			return err
		}
		separator = ","
		b.lines = append(b.lines, record.Line)
		if len(b.lines) > jobs.MaxBatchJobs || b.body.Size()+int64(len("]}")) > jobs.MaxBatchBytes {
			return errors.Join(append(faults, b.fault(record.Line, fmt.Sprintf(
				"a batch holds at most %d jobs and %d MiB; split the file before this line", jobs.MaxBatchJobs, jobs.MaxBatchBytes>>20)))...)
		}
	}
	switch {
	case faults != nil:
		return errors.Join(faults...)
	case b.lines == nil:
		return b.fault(0, "holds no job; put one JSON object on each line")
	}
	_, err := io.WriteString(&b.body, "]}")
	return err
}

// check returns a valid job's JSON without white space.
func (b *Batch) check(data []byte) ([]byte, error) {
	compact := jsontext.Value(data).Clone()
	if err := compact.Compact(); err != nil {
		return nil, err
	}
	if len(compact) > jobs.MaxJobBytes {
		return nil, fmt.Errorf("the job is larger than the maximum of %d MiB; upload its large contents as blobs", jobs.MaxJobBytes>>20)
	}
	job, err := jobs.Parse(compact)
	if field := new(jobs.FieldError); errors.As(err, &field) && field.Field == "jobs" {
		return nil, errors.New("this is a whole batch; the file must hold the jobs themselves, one on each line or in a list")
	}
	if err == nil && b.options.Rules != nil {
		_, err = b.options.Rules.Resolve(job)
	}
	return compact, err
}

func (b *Batch) fault(line int, problem string) error {
	return &Fault{Path: b.options.Path, Line: line, Problem: problem}
}

// Len returns the number of jobs.
func (b *Batch) Len() int { return len(b.lines) }

// Line returns the line on which the job at index starts.
func (b *Batch) Line(index int) int { return b.lines[index] }

// JSON returns the body to pass to the client's SubmitBatchJSON.
func (b *Batch) JSON() *io.SectionReader { return b.body.Reader() }

// Close frees the body.
func (b *Batch) Close() error {
	b.body.Close()
	return nil
}

var jobField = regexp.MustCompile(`^jobs\[(\d+)\]`)

// Locate turns the server's refusal of one job into a *Fault at that job's
// line. Other errors pass unchanged.
func (b *Batch) Locate(err error) error {
	var problem *jobs.Problem
	if !errors.As(err, &problem) {
		return err
	}
	match := jobField.FindStringSubmatch(problem.Field)
	if match == nil {
		return err
	}
	index, parseErr := strconv.Atoi(match[1])
	if parseErr != nil || index >= len(b.lines) {
		return err
	}
	return b.fault(b.lines[index], strings.TrimLeft(strings.TrimPrefix(problem.Detail, match[0]), ".: "))
}
