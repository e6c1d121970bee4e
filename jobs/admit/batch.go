package admit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
)

// batchHeader is a batch without its jobs.
type batchHeader struct {
	Name     string         `json:"name"`
	Defaults jsontext.Value `json:"defaults"`
	Webhook  *jobs.Webhook  `json:"webhook"`
	// Jobs is always read as an empty list. It is here to be found missing, repeated or misspelt.
	Jobs []struct{} `json:"jobs"`
}

// rawBatch is a batch's jobs, not yet parsed: their defaults may come after them.
type rawBatch struct {
	jobs  spool
	count int
	// hash is that of the whole body.
	hash []byte
}

// readAhead is the most that the decoder is given at once, and so the most that it can read past a job.
const readAhead = 256 << 10

// meter stops a body as soon as it, or the value being read, is too large.
type meter struct {
	body io.Reader
	read int64
	// valueStart is the offset of the value being read.
	valueStart int64
}

var errBatchTooLarge, errValueTooLarge = errors.New("batch too large"), errors.New("value too large")

func (m *meter) Read(buffer []byte) (int, error) {
	if m.read-m.valueStart > jobs.MaxJobBytes+readAhead {
		return 0, errValueTooLarge
	}
	// The buffer is filled, because the decoder may scan a value anew after every read.
	buffer, n := buffer[:min(len(buffer), readAhead)], 0
	var err error
	for n < len(buffer) && err == nil {
		var more int
		more, err = m.body.Read(buffer[n:])
		n += more
	}
	if m.read += int64(n); m.read > jobs.MaxBatchBytes {
		return 0, errBatchTooLarge
	}
	return n, err
}

type batchReader struct {
	*rawBatch
	meter   meter
	decoder *jsontext.Decoder
	// field names the value being read.
	field string
}

// readBatch spools a batch's jobs, and decodes the rest into the struct that header points to.
func readBatch(body io.Reader, header any) (*rawBatch, error) {
	hash := sha256.New()
	r := &batchReader{rawBatch: &rawBatch{}, meter: meter{body: io.TeeReader(body, hash)}}
	// These faults are found, and better explained, when each part is decoded.
	r.decoder = jsontext.NewDecoder(&r.meter, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	rest, err := r.readObject()
	switch {
	case errors.Is(err, errBatchTooLarge):
		err = tooLarge("", "the batch is larger than the maximum of %d MiB; split it, or upload large inputs as blobs", jobs.MaxBatchBytes>>20)
	case errors.Is(err, errValueTooLarge):
		err = tooLarge(r.field, "is larger than the maximum of %d MiB; upload large inputs as blobs", jobs.MaxJobBytes>>20)
	case err != nil:
		err = jobs.Explain(err, reflect.TypeFor[jobs.Batch]())
	default:
		if err = jobs.Decode(rest, header); err == nil && r.count == 0 {
			err = &jobs.FieldError{Field: "jobs", Problem: "is missing or empty; give a list of one or more jobs"}
		}
	}
	if err != nil {
		r.jobs.close()
		return nil, err
	}
	r.hash = hash.Sum(nil)
	return r.rawBatch, nil
}

// readObject returns the batch's JSON with its list of jobs emptied.
func (r *batchReader) readObject() (rest []byte, err error) {
	if token, err := r.decoder.ReadToken(); err != nil {
		return nil, err
	} else if token.Kind() != '{' {
		return nil, &jobs.FieldError{Problem: `a batch must be an object, such as {"jobs": […]}`}
	}
	rest = []byte("{")
	for separator := ""; r.decoder.PeekKind() != '}'; separator = "," {
		value, err := r.readValue("")
		if err != nil {
			return nil, err
		}
		rest = append(append(append(rest, separator...), value...), ':')
		name, _ := jsontext.AppendUnquote(nil, value) // A name that is not Unicode is refused later.
		switch {
		case string(name) == "jobs" && r.decoder.PeekKind() == '[':
			value, err = jsontext.Value("[]"), r.readJobs()
		case string(name) == "defaults":
			value, err = r.readValue("defaults")
		default:
			value, err = r.readValue("")
		}
		if err != nil {
			return nil, err
		}
		if rest = append(rest, value...); len(rest) > jobs.MaxJobBytes+readAhead {
			return nil, errValueTooLarge
		}
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return nil, err
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, cmp.Or[error](err, &jobs.FieldError{Problem: "is not valid JSON: there is more after the batch's closing brace"})
	}
	return append(rest, '}'), nil
}

func (r *batchReader) readJobs() error {
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	for ; r.decoder.PeekKind() != ']'; r.count++ {
		value, err := r.readValue(jobField(r.count))
		if err != nil {
			return err
		}
		if r.count == jobs.MaxBatchJobs {
			return tooLarge("jobs", "has more than the maximum of %d; split them over several batches", jobs.MaxBatchJobs)
		}
		if err := r.jobs.put(value); err != nil {
			return err
		}
	}
	_, err := r.decoder.ReadToken()
	return err
}

func (r *batchReader) readValue(field string) (jsontext.Value, error) {
	r.field = field
	value, err := r.decoder.ReadValue()
	if r.meter.valueStart = r.decoder.InputOffset(); len(value) > jobs.MaxJobBytes {
		return nil, errValueTooLarge
	}
	return value, err
}

func jobField(index int) string { return fmt.Sprintf("jobs[%d]", index) }

// addBatch prepares each job of the batch, over its defaults.
func (p *preparer) addBatch(ctx context.Context, header batchHeader, batch *rawBatch) error {
	if err := cmp.Or(jobs.CheckName("name", header.Name), p.gate.checkWebhook(ctx, header.Webhook)); err != nil {
		return err
	}
	var defaults *jobs.Job
	if len(header.Defaults) > 0 && header.Defaults.Kind() != 'n' {
		job, err := jobs.Parse(header.Defaults)
		if err == nil {
			err = cmp.Or(p.gate.checkWebhook(ctx, job.Webhook), p.blobs.moveOut(ctx, &job, sharedInlineBytes))
		}
		if err != nil {
			return jobs.Within("defaults", err)
		}
		defaults, p.defaultsDigest = &job, jobs.Digest(header.Defaults)
	}

	reader, err := batch.jobs.reader()
	if err != nil {
		return err
	}
	for i := range batch.count {
		var raw []byte
		if err := cmp.Or(ctx.Err(), take(reader, &raw)); err != nil {
			return err
		}
		job, err := jobs.Parse(raw)
		if err != nil {
			return jobs.Within(jobField(i), err)
		}
		if defaults != nil {
			job = job.Over(*defaults)
		}
		hash := sha256.Sum256(raw)
		if err := p.add(ctx, jobField(i), job, hash[:]); err != nil {
			return err
		}
	}
	return nil
}
