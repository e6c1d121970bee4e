package worker

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/jobs/queue/output"
	"example.com/kiln/sandbox"
)

const (
	// followTimeout is how long a job counts as followed after a notification. Followers repeat theirs every second.
	followTimeout = 10 * time.Second
	// maxExpected bounds the followed jobs that a worker remembers before they start.
	maxExpected = 1 << 16
	// A worker sends Redis at most sendRate bytes of output a second, after a first burst. Output stays
	// there for a while after its job has finished, so a stream of short jobs could otherwise fill Redis's memory.
	sendRate, sendBurst = 4 << 20, 64 << 20
)

// liveOutputs buffers the output of the worker's running jobs, and sends that of
// the followed jobs to Redis. A job that nobody follows costs only a copy in memory.
type liveOutputs struct {
	redis   *queue.Conn
	bus     *notify.Bus
	sending sync.WaitGroup
	budget  *rate.Limiter

	mu   sync.Mutex
	open map[string]*liveOutput
	// expected has the followed jobs that do not run here, so that sending starts at once if one arrives.
	// It has two generations: expected[0] began at rotated, and expected[1] is the one before.
	expected [2]map[string]bool
	rotated  time.Time
}

func newLiveOutputs(redis *queue.Conn, bus *notify.Bus) *liveOutputs {
	return &liveOutputs{redis: redis, bus: bus, budget: rate.NewLimiter(sendRate, sendBurst), open: map[string]*liveOutput{}}
}

// run answers followers until ctx ends.
func (l *liveOutputs) run(ctx context.Context) {
	stopListening := l.bus.Listen(notify.Followed, l.noteFollowed)
	<-ctx.Done()
	stopListening()
	l.sending.Wait()
}

func (l *liveOutputs) noteFollowed(ids []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rotate()
	for _, id := range ids {
		if out := l.open[id]; out != nil {
			out.follow()
		} else if len(l.expected[0]) < maxExpected {
			l.expected[0][id] = true
		}
	}
}

// rotate forgets the expected jobs that no follower has named lately.
func (l *liveOutputs) rotate() {
	age := time.Since(l.rotated)
	if age > followTimeout {
		l.expected[0] = nil
	}
	if age > followTimeout/2 {
		l.expected = [2]map[string]bool{{}, l.expected[0]}
		l.rotated = time.Now()
	}
}

// start returns the function that a run writes its output to, and one to call when the run has finished. Neither blocks.
// write is nil if the policy shows no live output.
func (l *liveOutputs) start(ctx context.Context, attempt output.Attempt, policy jobs.OutputPolicy) (write func(sandbox.Stream, []byte), end func()) {
	out := &liveOutput{attempt: attempt, redis: l.redis, bus: l.bus, budget: l.budget, wake: make(chan struct{}, 1)}
	out.startSending = sync.OnceFunc(func() { l.sending.Go(func() { out.send(ctx) }) })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[attempt.JobID] = out
	l.rotate()
	if l.expected[0][attempt.JobID] || l.expected[1][attempt.JobID] {
		out.follow()
	}
	// Under the policy "failed", only the result can say whether there is anything to show.
	if policy != jobs.OutputNone && policy != jobs.OutputFailed {
		write = out.write
	}
	return write, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, attempt.JobID)
		out.end()
	}
}
