package worker

import (
	"bytes"
	"testing"

	"golang.org/x/time/rate"

	"example.com/kiln/internal/costtest"
	"example.com/kiln/jobs/queue/output"
	"example.com/kiln/sandbox"
	"example.com/kiln/store/storetest"
)

func TestLiveOutputIsBoundedWhateverItsShape(t *testing.T) {
	large := bytes.Repeat([]byte("x"), 10*maxFeedBytes)
	for name, write := range map[string]func(*feed){
		"one write": func(f *feed) { f.write(sandbox.Stdout, large) },
		"a byte to each stream in turn": func(f *feed) {
			for range maxFeedBytes / 8 {
				f.write(sandbox.Stdout, large[:1])
				f.write(sandbox.Stderr, large[:1])
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := &feed{}
			costtest.Within(t, 6*maxFeedBytes, func() { write(f) })
			if f.cost < maxFeedBytes || f.cost > maxFeedBytes+maxPieceBytes+pieceCost {
				t.Errorf("the feed holds %d bytes", f.cost)
			}
		})
	}
}

func TestOutputPastTheWorkersBudgetStaysOutOfRedis(t *testing.T) {
	const budget = 3 << 20
	env := storetest.New(t)
	f := &feed{redis: env.Conn, bus: env.Bus, attempt: output.Attempt{JobID: "job"}, budget: rate.NewLimiter(0, budget)}
	f.write(sandbox.Stdout, bytes.Repeat([]byte("x"), maxFeedBytes))
	if held := f.catchUp(t.Context(), f.pieces, 0); held == 0 || held > budget {
		t.Errorf("Redis holds %d bytes", held)
	}
}
