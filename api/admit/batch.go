package admit

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"io"

	"example.com/kiln/jobs"
	"example.com/kiln/store/secrets"
)

// batchHeader is a batch without its jobs and defaults.
type batchHeader struct {
	Name    string        `json:"name"`
	Webhook *jobs.Webhook `json:"webhook"`
	// split replaces these two with empty values. They are declared so that the decoder reports a repeated or
	// misspelt name.
	Defaults *struct{}  `json:"defaults"`
	Jobs     []struct{} `json:"jobs"`
}

// rawBatch is a batch whose jobs are not yet parsed: their defaults may come after them.
type rawBatch struct {
	body requestSpool
	layout
	// hash is that of the whole body.
	hash []byte
}

// checkpoints are the sizes at which the body so far is checked, so that a bad body is refused before its end.
// Nothing is decoded in between, so a slow client ties up no memory.
var checkpoints = []int64{mediumBytes, jobs.MaxJobBytes + 2*readAhead, jobs.MaxBatchBytes + 1}

// readBatch spools a batch, and decodes its own fields into the struct that header points to.
func readBatch(ctx context.Context, tenant int32, body io.Reader, header any) (*rawBatch, error) {
	batch := &rawBatch{body: requestSpool{tenant: tenant}}
	if err := batch.receive(ctx, body, header); err != nil {
		batch.body.Close()
		return nil, err
	}
	return batch, nil
}

func (b *rawBatch) receive(ctx context.Context, body io.Reader, header any) error {
	hash := sha256.New()
	for _, checkpoint := range checkpoints {
		if _, err := io.Copy(io.MultiWriter(&b.body, hash), io.LimitReader(body, checkpoint-b.body.Size())); err != nil {
			return err
		}
		if b.body.Size() > jobs.MaxBatchBytes {
			break
		}
		release, err := reserve(ctx, min(b.body.Size(), jobs.MaxJobBytes))
		if err != nil {
			return err
		}
		b.layout, err = split(b.body.reader(), b.body.Size() == checkpoint, header)
		release()
		if !errors.Is(err, errMoreToCome) {
			b.hash = hash.Sum(nil)
			return err
		}
	}
	return tooLarge("", "the batch is larger than the maximum of %d MiB; split it, or upload large inputs as blobs", jobs.MaxBatchBytes>>20)
}

// decodedBytes is the most JSON that is in memory at once while the batch is admitted.
func (b *rawBatch) decodedBytes() int64 {
	var largest int64
	for _, job := range b.jobs {
		largest = max(largest, job.size)
	}
	return b.defaults.size + largest
}

// spanReader reads spans of a body in their order.
type spanReader struct {
	body   *bufio.Reader
	offset int64
}

func (r *spanReader) read(part span) ([]byte, error) {
	if _, err := r.body.Discard(int(part.start - r.offset)); err != nil {
		return nil, unreadableSpool(err)
	}
	data := make([]byte, part.size)
	if _, err := io.ReadFull(r.body, data); err != nil {
		return nil, unreadableSpool(err)
	}
	r.offset = part.start + part.size
	return data, nil
}

// addBatch prepares each job of the batch, over its defaults.
func (p *preparer) addBatch(ctx context.Context, header batchHeader, batch *rawBatch) error {
	if err := jobs.CheckName("name", header.Name); err != nil {
		return err
	}
	if err := p.gate.checkWebhook(ctx, header.Webhook); err != nil {
		return err
	}
	defaults, err := p.readDefaults(ctx, batch)
	if err != nil {
		return jobs.Within("defaults", err)
	}
	p.images.all = batch.images
	reader := spanReader{body: batch.body.reader()}
	for i, part := range batch.jobs {
		if err := ctx.Err(); err != nil {
			return err
		}
		raw, err := reader.read(part)
		if err != nil {
			return err
		}
		hash := sha256.Sum256(raw)
		job, err := jobs.Parse(raw)
		if err != nil {
			return jobs.Within(jobField(i), err)
		}
		if defaults != nil {
			job = job.Over(*defaults)
		}
		if err := p.resolveAndAdd(ctx, jobField(i), job, hash[:]); err != nil {
			return err
		}
	}
	// Redis keeps an admitted payload, with any secrets of a default set-up that no job used.
	if defaults != nil && secrets.Has(defaults) && p.caller.Key.ID == "" {
		return jobs.Within("defaults.setup", errSecretsInRedis())
	}
	return nil
}
