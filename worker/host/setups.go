package host

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"example.com/kiln/store"
)

// sharedSetups keeps cached set-ups in the fleet's bucket. It is a setupcache.Remote.
// A failure only costs a run of the set-up, so it is logged and no job waits for the bucket.
type sharedSetups struct {
	store *store.Store
	log   *slog.Logger
}

const setupKeyPrefix = "setup-"

func (s sharedSetups) Fetch(ctx context.Context, key string, w io.Writer) bool {
	digest, err := s.store.SharedFile(ctx, setupKeyPrefix+key)
	if err == nil {
		err = s.store.ReadObject(ctx, digest, w)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) && ctx.Err() == nil {
		s.log.Warn("cannot fetch a set-up from the bucket, so it runs here", "error", err)
	}
	return err == nil
}

func (s sharedSetups) Share(ctx context.Context, key string, file io.ReaderAt) {
	digest, _, err := s.store.PutFile(ctx, file)
	if err == nil {
		err = s.store.ShareFile(ctx, setupKeyPrefix+key, digest)
	}
	if err != nil && !errors.Is(err, store.ErrNoBucket) && ctx.Err() == nil {
		s.log.Warn("cannot put a set-up in the bucket, so other workers will run it themselves", "error", err)
	}
}
