package live

import (
	"context"
	"crypto/sha256"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"example.com/kiln/jobs/queue/livecall"
)

const (
	// keptCalls is how many of a sandbox's latest idempotency keys are remembered.
	keptCalls = 256
	// maxInputs bounds the writes to stdin that wait in one sandbox, so that they cannot crowd out the signal that ends them.
	maxInputs = 32
	// changeTimeout bounds a call that goes on after its caller has left.
	changeTimeout = 10 * time.Minute
)

// history remembers the latest calls that changed one sandbox, so that a caller who lost an answer can ask again.
// It lasts as long as the sandbox, which cannot outlive its worker.
type history struct {
	mu     sync.Mutex
	byKey  *simplelru.LRU[string, *outcome]
	inputs int
}

// outcome is what came of one call. answer and err are set when done is closed.
type outcome struct {
	hash   [sha256.Size]byte
	done   chan struct{}
	answer livecall.Answer
	err    error
}

func (h *Handler) historyOf(box Sandbox) *history {
	h.mu.Lock()
	defer h.mu.Unlock()
	if found, ok := h.histories[box.Ended]; ok {
		return found
	}
	byKey, _ := simplelru.NewLRU[string, *outcome](keptCalls, nil) // It fails only for a size below 1.
	h.histories[box.Ended] = &history{byKey: byKey}
	go func() {
		<-box.Ended
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.histories, box.Ended)
	}()
	return h.histories[box.Ended]
}

// once carries out a call, unless one with its idempotency key came before, and waits for the outcome.
// A call with a key goes on if its caller leaves. release is called when the sandbox is no longer needed.
func (h *history) once(ctx context.Context, c call, change func(context.Context) (livecall.Answer, error), release func()) (livecall.Answer, error) {
	result, isNew, err := h.begin(c)
	if isNew {
		go func() {
			defer release()
			h.carryOut(ctx, c, change, result)
		}()
	} else {
		release()
	}
	if err != nil {
		return livecall.Answer{}, err
	}
	select {
	case <-result.done:
		return result.answer, result.err
	case <-ctx.Done():
		return livecall.Answer{}, context.Cause(ctx)
	}
}

func (h *history) begin(c call) (result *outcome, isNew bool, err error) {
	// Another key of the tenant may repeat a call.
	c.Actor = ""
	hash := sha256.New()
	if err := livecall.Write(hash, c.Call); err != nil {
		return nil, false, err
	}
	result = &outcome{hash: [sha256.Size]byte(hash.Sum(nil)), done: make(chan struct{})}

	h.mu.Lock()
	defer h.mu.Unlock()
	earlier, repeated := h.byKey.Get(string(c.IdempotencyKey))
	switch {
	case repeated && earlier.hash != result.hash:
		return nil, false, problem(http.StatusConflict, "this Idempotency-Key was used for another request; send a new one")
	case repeated:
		return earlier, false, nil
	case c.Op == livecall.Input && h.inputs >= maxInputs:
		refusal := problem(http.StatusTooManyRequests, "%d writes are waiting for processes of this sandbox to read their input, which is the maximum", maxInputs)
		refusal.RetryAfterSeconds = 1
		return nil, false, refusal
	case c.Op == livecall.Input:
		h.inputs++
	}
	if len(c.IdempotencyKey) > 0 {
		h.byKey.Add(string(c.IdempotencyKey), result)
	}
	return result, true, nil
}

func (h *history) carryOut(ctx context.Context, c call, change func(context.Context) (livecall.Answer, error), result *outcome) {
	if len(c.IdempotencyKey) > 0 {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, changeTimeout,
		problem(http.StatusConflict, "the sandbox did not finish this within %g minutes; a part of it may have been done", changeTimeout.Minutes()))
	defer cancel()
	answer, err := change(ctx)
	result.answer, result.err = answer, c.explainRefusal(err)

	h.mu.Lock()
	defer h.mu.Unlock()
	if c.Op == livecall.Input {
		h.inputs--
	}
	close(result.done)
}
