package sleep_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"example.com/kiln/internal/sleep"
)

func TestASleepEndsAtTheFirstOfItsThreeCauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		wake, began := make(chan struct{}, 1), time.Now()
		sleep.Wake(wake)
		sleep.Wake(wake)
		for _, step := range []struct {
			name           string
			length, endsAt time.Duration
			lasts          bool
		}{
			{"woken beforehand", time.Minute, 0, true},
			{"woken only once", time.Minute, time.Minute, true},
			{"cut short by the context", 24 * time.Hour, time.Hour, false},
		} {
			lasts := sleep.UntilWoken(ctx, wake, step.length)
			if lasts != step.lasts || time.Since(began) != step.endsAt {
				t.Errorf("%s: got %v after %v", step.name, lasts, time.Since(began))
			}
		}
	})
}
