package admit

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/semaphore"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

const (
	// inlineBytes is the largest content that stays in its job. A larger one becomes a blob, stored once.
	inlineBytes = 16 << 10
	// sharedInlineBytes replaces inlineBytes for a batch's defaults, which are copied into every job.
	sharedInlineBytes = 1 << 10
	// New blobs are written in groups of pendingBytes, and named blobs are looked up in groups of checkedBlobs.
	pendingBytes = 4 << 20
	checkedBlobs = 5000
	// maxNamedBlobs bounds the uploaded blobs that one submission names, each of which is remembered until its end.
	maxNamedBlobs = 500_000
)

// blobs moves a submission's large contents to blobs, and checks those that it names.
// If the submission is refused, the blobs that it made expire unused.
type blobs struct {
	store  *store.Store
	tenant int32

	pending     map[string][]byte
	pendingSize int
	// named holds, in order, the first mention of each blob that the caller must have uploaded.
	named         []reference
	made, isNamed map[string]bool
	// checkedCases holds the blobs of cases that this submission has already checked.
	checkedCases map[casesUse]bool
	// unpacked and casesBytes are how much has been read to check archives and cases.
	unpacked, casesBytes int64
}

type reference struct{ digest, job, field string }

func newBlobs(db *store.Store, tenant int32) *blobs {
	return &blobs{
		store: db, tenant: tenant, pending: map[string][]byte{},
		made: map[string]bool{}, isNamed: map[string]bool{}, checkedCases: map[casesUse]bool{},
	}
}

// checkJob checks the job's archives and its blob of cases, and records the blobs that it names.
func (b *blobs) checkJob(ctx context.Context, place string, job *jobs.Job) error {
	for field, content := range job.Contents() {
		b.addReference(reference{content.Blob, place, field})
	}
	maxBytes := job.Limits.DiskMB.Bytes()
	if err := b.checkArchive(ctx, "archive", job.Archive, maxBytes); err != nil {
		return err
	}
	if err := b.checkArchive(ctx, "overlay", job.Overlay, maxBytes); err != nil {
		return err
	}
	if job.Cases != nil && job.Cases.Blob != "" {
		if err := b.checkCasesBlob(ctx, place, job); err != nil {
			return err
		}
	}
	if len(b.named) > maxNamedBlobs {
		return tooLarge("", "the submission names more than the maximum of %d blobs; split it", maxNamedBlobs)
	}
	return nil
}

// blobReaders bounds the blobs that are in memory at once, since a tiny request can name a huge one.
var blobReaders = semaphore.NewWeighted(2)

// read gives check the bytes of one of the tenant's blobs.
func (b *blobs) read(ctx context.Context, field, digest string, check func([]byte) error) error {
	if err := b.flush(ctx); err != nil {
		return err
	}
	if err := blobReaders.Acquire(ctx, 1); err != nil {
		return err
	}
	defer blobReaders.Release(1)
	data, err := b.store.Blob(ctx, b.tenant, digest)
	if errors.Is(err, store.ErrNotFound) {
		return missingBlob(field, digest)
	} else if err != nil {
		return err
	}
	return check(data)
}

func (b *blobs) addReference(ref reference) {
	if ref.digest != "" && !b.made[ref.digest] && !b.isNamed[ref.digest] {
		b.isNamed[ref.digest], b.named = true, append(b.named, ref)
	}
}

// extract moves each content that is larger than limit into a blob. It then does the same with the list of cases.
func (b *blobs) extract(ctx context.Context, job *jobs.Job, limit int) error {
	for _, content := range job.Contents() {
		if len(content.Data) > limit {
			*content = jobs.Content{Blob: b.add(content.Data)}
		}
	}
	if job.Cases != nil && job.Cases.Blob == "" {
		lines, err := encodeCases(job.Cases.List)
		if err != nil {
			return unencodable(err)
		}
		if len(lines) > limit {
			job.Cases = &jobs.Cases{Blob: b.add(lines)}
		}
	}
	if b.pendingSize < pendingBytes {
		return nil
	}
	return b.flush(ctx)
}

func (b *blobs) add(data []byte) (digest string) {
	digest = jobs.Digest(data)
	if !b.made[digest] {
		b.made[digest], b.pending[digest] = true, data
		b.pendingSize += len(data)
	}
	return digest
}

func (b *blobs) flush(ctx context.Context) error {
	if len(b.pending) == 0 {
		return nil
	}
	err := b.store.PutBlobs(ctx, b.tenant, b.pending)
	b.pending, b.pendingSize = map[string][]byte{}, 0
	return err
}

// commit stores the blobs that were made, and refuses the first named one that the tenant does not have.
func (b *blobs) commit(ctx context.Context) error {
	if err := b.flush(ctx); err != nil {
		return err
	}
	for refs := range slices.Chunk(b.named, checkedBlobs) {
		digests := make([]string, len(refs))
		for i, ref := range refs {
			digests[i] = ref.digest
		}
		missing, err := b.store.TouchBlobs(ctx, b.tenant, digests)
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			ref := refs[slices.Index(digests, missing[0])]
			return within(ref.job, missingBlob(ref.field, ref.digest))
		}
	}
	return nil
}

func missingBlob(field, digest string) error {
	return &jobs.FieldError{Field: field, Problem: "there is no blob " + digest + "; upload it first with PUT /v1/blobs"}
}
