package layercache

import (
	"context"
	"sync"
)

// keyLocks has a mutex for each key, whose wait can be cancelled.
type keyLocks struct {
	// held maps a key to a channel that is closed when it is unlocked.
	held sync.Map
}

func (l *keyLocks) lock(ctx context.Context, key string) (unlock func(), err error) {
	own := make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(key, own)
		if !taken {
			return func() {
				l.held.Delete(key)
				close(own)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
