package admit

import (
	"context"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
)

// maxCopiedEntries bounds the entries of the defaults' lists and maps times the
// number of jobs, since each copy is checked and stored.
const maxCopiedEntries = 10_000_000

// readDefaults returns the batch's defaults with their large contents in blobs, or nil if it has none.
func (p *preparer) readDefaults(ctx context.Context, batch *rawBatch) (*jobs.Job, error) {
	if batch.defaults.size == 0 {
		return nil, nil
	}
	reader := spanReader{body: batch.body.reader()}
	raw, err := reader.read(batch.defaults)
	if err != nil {
		return nil, err
	}
	p.defaultsDigest = jobs.Digest(raw)
	defaults, err := jobs.Parse(raw)
	if err != nil {
		return nil, err
	}
	if err := p.gate.checkWebhook(ctx, defaults.Webhook); err != nil {
		return nil, err
	}
	if err := p.blobs.extract(ctx, &defaults, sharedInlineBytes); err != nil {
		return nil, err
	}
	return &defaults, checkCopies(&defaults, len(batch.jobs))
}

// checkCopies refuses defaults that are too large to be copied into count jobs, before any copy is made.
func checkCopies(defaults *jobs.Job, count int) error {
	const remedy = "split the batch, or put shared files in an archive"
	if entriesOf(defaults)*count > maxCopiedEntries {
		return tooLarge("defaults", "copied into every job, their lists and maps have more than the maximum of %d entries; %s", maxCopiedEntries, remedy)
	}
	encoded, err := json.Marshal(defaults, storedForm)
	if err != nil {
		return unencodable(err)
	}
	if len(encoded)*count > maxStoredBytes {
		return tooLarge("defaults", "copied into every job, they make the batch larger than the maximum of %d MiB; %s", maxStoredBytes>>20, remedy)
	}
	return nil
}

// entriesOf counts the entries of the job's lists and maps.
func entriesOf(job *jobs.Job) int {
	count := len(job.Command) + len(job.Args) + len(job.Files) + len(job.Remove) + len(job.Writable) +
		len(job.Env) + len(job.Secrets) + len(job.MustPass) + len(job.Collect)
	if job.Cases != nil {
		count += len(job.Cases.List)
	}
	if job.Network != nil {
		count += len(job.Network.Allow)
	}
	if setup := job.Setup; setup != nil {
		count += entriesOf(&jobs.Job{Collect: setup.Inputs, Env: setup.Env, Secrets: setup.Secrets, Network: setup.Network})
		for _, command := range setup.Commands {
			count += len(command)
		}
	}
	return count
}
