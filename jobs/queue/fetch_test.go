package queue

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func TestWakingCannotKeepOneFetchInUse(t *testing.T) {
	began := time.Now()
	fetch := fetchHook{serving: t.Context(), interval: time.Millisecond, wait: func() {}}.ProcessHook(func(context.Context, redis.Cmder) error {
		if time.Since(began) > 3*time.Minute {
			t.Fatal("the command is still being sent, with the lease that it began with")
		}
		return redis.Nil
	})
	if err := fetch(t.Context(), redis.NewCmd(t.Context(), "evalsha", "hash")); !errors.Is(err, redis.Nil) {
		t.Errorf("an empty queue gave %v", err)
	}
}
