package live

import (
	"context"
	"errors"
	"testing"

	"example.com/kiln/jobs/queue/livecall"
)

func TestACallThatOutlastsARecallReportsNoSuccess(t *testing.T) {
	recalled := make(chan struct{})
	_, err := untilRecalled(t.Context(), Sandbox{Recalled: recalled}, func(ctx context.Context) (livecall.Answer, error) {
		close(recalled)
		<-ctx.Done()
		return livecall.Answer{}, nil
	})
	if !errors.Is(err, ErrAbsent) {
		t.Errorf("got %v", err)
	}
}
