package worker

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/output"
	"example.com/kiln/sandbox"
)

const (
	// maxLiveBytes bounds an attempt's live output, here and in Redis. Followers get the rest from its result.
	maxLiveBytes = 8 << 20
	// chunkOverhead is about what a chunk takes in memory beside its data.
	chunkOverhead = 64
	maxChunkBytes = 32 << 10
	maxSendChunks = 64
	// sendInterval lets the output of a program that prints often gather between two sends.
	sendInterval = 20 * time.Millisecond
)

// liveOutput is the output of one attempt, in the order in which it was written.
type liveOutput struct {
	attempt      output.Attempt
	redis        *queue.Conn
	bus          *notify.Bus
	budget       *rate.Limiter
	startSending func()
	wake         chan struct{}

	mu     sync.Mutex
	chunks []output.Chunk
	// cost is the memory that chunks take.
	cost int
	// sealed counts the chunks that may be in Redis, and so cannot grow.
	sealed         int
	stdout, stderr streamEnd
	followedAt     time.Time
	ended          bool
}

// streamEnd has the length of the part of a stream that is in chunks, and the first bytes of a character that is not yet whole.
type streamEnd struct {
	offset  int
	partial []byte
}

func (o *liveOutput) follow() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.followedAt = time.Now()
	o.startSending()
	sleep.Wake(o.wake)
}

func (o *liveOutput) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended = true
	sleep.Wake(o.wake)
}

func (o *liveOutput) write(stream sandbox.Stream, data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cost >= maxLiveBytes {
		return
	}
	name, end := jobs.EventStdout, &o.stdout
	if stream == sandbox.Stderr {
		name, end = jobs.EventStderr, &o.stderr
	}
	if len(end.partial) > 0 {
		data = slices.Concat(end.partial, data)
	}
	for {
		if o.cost >= maxLiveBytes {
			data = nil
		}
		size := jobs.WholeRunes(data[:min(len(data), maxChunkBytes)])
		if size == 0 {
			break
		}
		last := len(o.chunks) - 1
		if last < o.sealed || o.chunks[last].Stream != name || len(o.chunks[last].Data)+size > maxChunkBytes {
			o.chunks = append(o.chunks, output.Chunk{Stream: name, Offset: end.offset, Position: o.stdout.offset + o.stderr.offset})
			last++
			o.cost += chunkOverhead
		}
		o.chunks[last].Data = append(o.chunks[last].Data, data[:size]...)
		data = data[size:]
		end.offset += size
		o.cost += size
	}
	end.partial = slices.Clone(data)
	sleep.Wake(o.wake)
}

// send keeps Redis up to date while the job is followed. Output that fails to go, or is
// over the budget, is tried again at the follower's next notification.
func (o *liveOutput) send(ctx context.Context) {
	sent := 0
	for ended := false; !ended; {
		<-o.wake
		o.mu.Lock()
		followed := time.Since(o.followedAt) < followTimeout
		ended = o.ended
		o.sealed = len(o.chunks)
		chunks := o.chunks[:o.sealed]
		o.mu.Unlock()
		if followed {
			sent = o.catchUp(ctx, chunks, sent)
		}
		if !ended {
			sleep.For(ctx, sendInterval)
		}
	}
}

// catchUp sends the chunks that Redis lacks. sent is how many bytes Redis had after the last call, and the result is how many it has now.
func (o *liveOutput) catchUp(ctx context.Context, chunks []output.Chunk, sent int) int {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	total := 0
	if len(chunks) > 0 {
		total = chunks[len(chunks)-1].End()
	}
	for {
		next := sort.Search(len(chunks), func(i int) bool { return chunks[i].Position >= sent })
		part, cost := chunks[next:min(next+maxSendChunks, len(chunks))], 0
		for _, chunk := range part {
			cost += chunkOverhead + len(chunk.Data)
		}
		if !o.budget.AllowN(time.Now(), cost) {
			return sent
		}
		stored, err := output.Append(ctx, o.redis, o.attempt, part)
		if err != nil {
			return sent
		}
		sent = stored
		if sent >= total {
			o.bus.Publish(notify.Printed, o.attempt.JobID)
			return sent
		}
	}
}
