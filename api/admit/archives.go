package admit

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/archive"
)

// maxUnpackedBytes bounds how much is unpacked to check one submission's archives. Further archives are left to
// the workers, which check every archive in any case.
const maxUnpackedBytes = 1 << 30

// validArchives caches the unpacked size of each valid archive by its digest, so that a repository that is sent
// many times is unpacked once. blobs.commit checks that the tenant has the blob.
var validArchives, _ = lru.New[string, int64](4096)

// checkArchive refuses an archive that is not valid, or whose files come to more than maxBytes bytes.
func (b *blobs) checkArchive(ctx context.Context, field string, content *jobs.Content, maxBytes int64) error {
	if content == nil {
		return nil
	}
	digest := content.Digest()
	size, valid := validArchives.Get(digest)
	if valid && size <= maxBytes || !valid && b.unpacked > maxUnpackedBytes {
		return nil
	}
	check := func(data []byte) error {
		size, err := archive.Measure(ctx, data, maxBytes)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return &jobs.FieldError{Field: field, Problem: err.Error()}
		}
		b.unpacked += size.Read
		validArchives.Add(digest, size.Files)
		return nil
	}
	if content.Blob == "" {
		return check(content.Data)
	}
	return b.read(ctx, field, content.Blob, check)
}
