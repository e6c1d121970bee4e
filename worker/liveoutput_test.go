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
	large := bytes.Repeat([]byte("x"), 10*maxLiveBytes)
	for name, write := range map[string]func(*liveOutput){
		"one write": func(o *liveOutput) { o.write(sandbox.Stdout, large) },
		"a byte to each stream in turn": func(o *liveOutput) {
			for range maxLiveBytes / 8 {
				o.write(sandbox.Stdout, large[:1])
				o.write(sandbox.Stderr, large[:1])
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := &liveOutput{}
			costtest.Within(t, 6*maxLiveBytes, func() { write(o) })
			if o.cost < maxLiveBytes || o.cost > maxLiveBytes+maxChunkBytes+chunkOverhead {
				t.Errorf("the live output has %d bytes", o.cost)
			}
		})
	}
}

func TestOutputPastTheWorkersBudgetStaysOutOfRedis(t *testing.T) {
	const budget = 3 << 20
	env := storetest.New(t)
	o := &liveOutput{redis: env.Conn, bus: env.Bus, attempt: output.Attempt{JobID: "job"}, budget: rate.NewLimiter(0, budget)}
	o.write(sandbox.Stdout, bytes.Repeat([]byte("x"), maxLiveBytes))
	if sent := o.catchUp(t.Context(), o.chunks, 0); sent == 0 || sent > budget {
		t.Errorf("Redis holds %d bytes", sent)
	}
}
