package admit

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/archive"
)

// maxUnpackedBytes is how much is unpacked to check one submission's archives. Those that
// come after are left to the workers, which check every archive in any case.
const maxUnpackedBytes = 1 << 30

// soundArchives holds the unpacked size of each archive that was found sound, by its digest.
// It spares a repository that is sent again and again from being unpacked each time.
// Whether the tenant has the blob is checked apart.
var soundArchives, _ = lru.New[string, int64](4096)

// checkArchive refuses an archive that is not sound, or whose files come to more than room bytes.
func (b *blobs) checkArchive(ctx context.Context, field string, content *jobs.Content, room int64) error {
	if content == nil {
		return nil
	}
	digest := content.Digest()
	size, sound := soundArchives.Get(digest)
	if sound && size <= room || !sound && b.unpacked > maxUnpackedBytes {
		return nil
	}
	check := func(data []byte) error {
		size, err := archive.Measure(data, room)
		if err != nil {
			return &jobs.FieldError{Field: field, Problem: err.Error()}
		}
		b.unpacked += size.Read
		soundArchives.Add(digest, size.Files)
		return nil
	}
	if content.Blob == "" {
		return check(content.Data)
	}
	return b.read(ctx, field, content.Blob, check)
}
