package worker

import (
	"context"
	"slices"
	"sort"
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
	// maxFeedBytes bounds an attempt's live output, here and in Redis. Followers get the rest from its result.
	maxFeedBytes = 8 << 20
	// pieceCost is about what a piece takes beside its bytes.
	pieceCost     = 64
	maxPieceBytes = 32 << 10
	maxSendPieces = 64
	// feedRest lets a talkative program's output gather between two sends.
	feedRest = 20 * time.Millisecond
	// followerMemory is how long a job counts as followed after a hint. Followers repeat theirs every second.
	followerMemory = 10 * time.Second
	// maxExpected bounds the followed jobs that a worker remembers before they start.
	maxExpected = 1 << 16
	// A worker sends Redis at most this much output a second, after a first burst. Output stays there for
	// a while after its job has ended, so a stream of short jobs could otherwise fill Redis's memory.
	sendRate, sendBurst = 4 << 20, 64 << 20
)

// feeds holds the output of running jobs, and sends that of the followed ones
// to Redis. A job that nobody follows costs a copy in memory and no more.
type feeds struct {
	redis   *queue.Conn
	bus     *notify.Bus
	sending sync.WaitGroup
	budget  *rate.Limiter

	mu   sync.Mutex
	open map[string]*feed
	// expected holds the followed jobs that do not run here, or not yet, since rotated and in the time before.
	expected [2]map[string]bool
	rotated  time.Time
}

func newFeeds(redis *queue.Conn, bus *notify.Bus) *feeds {
	return &feeds{redis: redis, bus: bus, budget: rate.NewLimiter(sendRate, sendBurst), open: map[string]*feed{}}
}

// serve answers followers until ctx ends.
func (fs *feeds) serve(ctx context.Context) {
	stop := fs.bus.Listen(notify.Followed, func(ids []string) {
		fs.mu.Lock()
		defer fs.mu.Unlock()
		fs.rotate()
		for _, id := range ids {
			if f := fs.open[id]; f != nil {
				f.follow()
			} else if len(fs.expected[0]) < maxExpected {
				fs.expected[0][id] = true
			}
		}
	})
	<-ctx.Done()
	stop()
	fs.sending.Wait()
}

func (fs *feeds) rotate() {
	if age := time.Since(fs.rotated); age > followerMemory/2 {
		if age > followerMemory {
			fs.expected[0] = nil
		}
		fs.expected, fs.rotated = [2]map[string]bool{{}, fs.expected[0]}, time.Now()
	}
}

// start returns what a run writes its output to, and what to call when it has ended. Neither blocks.
func (fs *feeds) start(ctx context.Context, attempt output.Attempt, policy jobs.OutputPolicy) (write func(sandbox.Stream, []byte), end func()) {
	f := &feed{attempt: attempt, redis: fs.redis, bus: fs.bus, budget: fs.budget, bell: make(chan struct{}, 1)}
	f.startSending = sync.OnceFunc(func() { fs.sending.Go(func() { f.send(ctx) }) })
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.open[attempt.JobID] = f
	if fs.rotate(); fs.expected[0][attempt.JobID] || fs.expected[1][attempt.JobID] {
		f.follow()
	}
	// Under the policy "failed", only the result can say whether there is anything to show.
	if policy != jobs.OutputNone && policy != jobs.OutputFailed {
		write = f.write
	}
	return write, func() {
		fs.mu.Lock()
		defer fs.mu.Unlock()
		delete(fs.open, attempt.JobID)
		f.end()
	}
}

// feed is the output of one attempt, in the order in which it was written.
type feed struct {
	attempt      output.Attempt
	redis        *queue.Conn
	bus          *notify.Bus
	budget       *rate.Limiter
	startSending func()
	bell         chan struct{}

	mu     sync.Mutex
	pieces []output.Chunk
	cost   int
	// sealed counts the pieces that may be in Redis, and so cannot grow.
	sealed         int
	stdout, stderr streamEnd
	followedAt     time.Time
	ended          bool
}

// streamEnd is how much of a stream is in pieces, and the start of a character that is not yet.
type streamEnd struct {
	offset  int
	partial []byte
}

func (f *feed) follow() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.followedAt = time.Now()
	f.startSending()
	ring(f.bell)
}

func (f *feed) end() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	ring(f.bell)
}

func (f *feed) write(stream sandbox.Stream, data []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cost >= maxFeedBytes {
		return
	}
	name, end := jobs.EventStdout, &f.stdout
	if stream == sandbox.Stderr {
		name, end = jobs.EventStderr, &f.stderr
	}
	if len(end.partial) > 0 {
		data = slices.Concat(end.partial, data)
	}
	for {
		if f.cost >= maxFeedBytes {
			data = nil
		}
		size := jobs.WholeRunes(data[:min(len(data), maxPieceBytes)])
		if size == 0 {
			break
		}
		last := len(f.pieces) - 1
		if last < f.sealed || f.pieces[last].Stream != name || len(f.pieces[last].Data)+size > maxPieceBytes {
			f.pieces = append(f.pieces, output.Chunk{Stream: name, Offset: end.offset, Position: f.stdout.offset + f.stderr.offset})
			last, f.cost = last+1, f.cost+pieceCost
		}
		f.pieces[last].Data = append(f.pieces[last].Data, data[:size]...)
		data, end.offset, f.cost = data[size:], end.offset+size, f.cost+size
	}
	end.partial = slices.Clone(data)
	ring(f.bell)
}

// send keeps Redis up to date while the job is followed. What fails or is over the budget is tried again at the follower's next hint.
func (f *feed) send(ctx context.Context) {
	held := 0
	for ended := false; !ended; {
		<-f.bell
		f.mu.Lock()
		followed := time.Since(f.followedAt) < followerMemory
		ended, f.sealed = f.ended, len(f.pieces)
		pieces := f.pieces[:f.sealed]
		f.mu.Unlock()
		if followed {
			held = f.catchUp(ctx, pieces, held)
		}
		if !ended {
			time.Sleep(feedRest)
		}
	}
}

// catchUp sends the pieces that Redis lacks. held is how many bytes it had when last asked.
func (f *feed) catchUp(ctx context.Context, pieces []output.Chunk, held int) int {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	total := 0
	if len(pieces) > 0 {
		total = pieces[len(pieces)-1].End()
	}
	for {
		next := sort.Search(len(pieces), func(i int) bool { return pieces[i].Position >= held })
		part, cost := pieces[next:min(next+maxSendPieces, len(pieces))], 0
		for _, piece := range part {
			cost += pieceCost + len(piece.Data)
		}
		if !f.budget.AllowN(time.Now(), cost) {
			return held
		}
		now, err := output.Append(ctx, f.redis, f.attempt, part)
		if err != nil {
			return held
		}
		if held = now; held >= total {
			f.bus.Publish(notify.Printed, f.attempt.JobID)
			return held
		}
	}
}
