package sandboxfusion

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// maxKeepAlive bounds how long a request that cannot be shed is kept waiting for a slot.
const maxKeepAlive = 30 * time.Minute

// call is one /run_code request.
//
// verl scores a read that times out, and any refusal but 504, as a failed test. So a job that has not started in
// time to finish is cancelled, and its request is shed with 504. A client that would not try again is kept alive
// instead: it gets white space until the answer is ready.
type call struct {
	*handler
	began       time.Time
	token       string
	request     *request
	job         jobs.Job
	compiled    bool
	fingerprint fingerprint
	try         int
	// release frees the request's memory reservation. inlineBytes is the size of the job's contents once the large
	// ones are in blobs.
	release     func()
	inlineBytes int

	caller store.Caller
	jobID  string
	// wallSeconds is the timeout that the job was given.
	wallSeconds jobs.Amount
	// mayKeepAlive says that the job is running, or that it is queued for a client that must not be shed.
	mayKeepAlive atomic.Bool
	// answerBegun says that the status has been sent, so that it is too late to shed the request.
	answerBegun atomic.Bool
}

var errBusy = errors.New("no sandbox became free in time")

// mayRetry is false for verl's last try, once the answer has begun, and for a
// request that is neither verl's nor the SDK's: both always send compile_timeout.
func (c *call) mayRetry() bool {
	return c.try < lastTry && !c.answerBegun.Load() && c.request.CompileTimeout != 0
}

// deadlines returns when the job must have started, and when the client must have heard something.
func (c *call) deadlines() (start, answer time.Time) {
	// Admission refuses a longer timeout, but it must not overflow first.
	compile := min(cmp.Or(c.request.CompileTimeout, defaultTimeoutSeconds), longestTimeout).Duration()
	run := min(cmp.Or(c.request.RunTimeout, defaultTimeoutSeconds), longestTimeout).Duration()
	answer = c.began.Add(compile + run + c.slack*8/10)
	start = c.began.Add(c.slack * 7 / 10)
	if !c.compiled {
		start = start.Add(compile)
	}
	return start, answer
}

func (c *call) serve(ctx context.Context, w http.ResponseWriter) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var (
		reply response
		err   error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		reply, err = c.run(ctx)
	}()
	c.keepAlive(w, done, giveUp)

	begun := c.answerBegun.Load()
	switch {
	case err == nil && begun:
		write(w, reply)
	case err == nil:
		answer(w, http.StatusOK, reply)
	case begun:
		write(w, sandboxError(c.problemOf(err).Detail))
	default:
		problem := c.problemOf(err)
		if problem.Status == http.StatusGatewayTimeout {
			c.retries.add(c.fingerprint, c.try, time.Now())
		}
		refuse(w, problem)
	}
}

// keepAlive returns once done is closed. It begins the answer if the client would otherwise give up first.
func (c *call) keepAlive(w http.ResponseWriter, done <-chan struct{}, giveUp context.CancelCauseFunc) {
	_, deadline := c.deadlines()
	for pause := time.Until(deadline); ; pause = c.slack / 2 {
		select {
		case <-done:
			return
		case <-time.After(pause):
		}
		// On an overloaded host Postgres may not have answered yet. That is no reason to shed a client's last try.
		mustNotShed := (c.try >= lastTry || c.answerBegun.Load()) && time.Since(deadline) < maxKeepAlive
		if !mustNotShed && !c.mayKeepAlive.Load() {
			giveUp(errBusy)
			<-done
			return
		}
		if !c.answerBegun.Load() {
			c.answerBegun.Store(true)
			begin(w, http.StatusOK)
		}
		_, _ = io.WriteString(w, " ")
		_ = http.NewResponseController(w).Flush()
	}
}

// notRunError says why a job did not run: the queue was full, kiln failed, or the job was cancelled.
type notRunError string

func (e notRunError) Error() string { return string(e) }

func (c *call) run(ctx context.Context) (response, error) {
	if err := c.submit(ctx); err != nil {
		return response{}, err
	}
	result, err := c.await(ctx)
	if err != nil {
		c.cancel(ctx)
		return response{}, err
	}
	if result.Status == jobs.StatusInfraError || result.Status == jobs.StatusCancelled {
		return response{}, notRunError(result.Message)
	}
	reply := newResponse(result, c.compiled)
	if result.Status == jobs.StatusTimeout && c.wallSeconds < c.request.RunTimeout {
		reply.Message = fmt.Sprintf("run_timeout was lowered to this server's maximum of %g s", c.wallSeconds)
	}
	err = c.fetch(ctx, result.Artifacts, &reply)
	return reply, err
}

// authenticate returns a *jobs.Problem if the key will not do.
func (c *call) authenticate(ctx context.Context) (err error) {
	if c.caller.Key.ID == "" {
		c.caller, err = c.Gate.Store.Authenticate(ctx, c.token)
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return &jobs.Problem{Status: http.StatusUnauthorized, Detail: "give a valid API key, as in /sandboxfusion/KEY/run_code or in the Authorization header"}
	case err == nil && !c.caller.Key.Allows(store.ScopeSubmit):
		return &jobs.Problem{Status: http.StatusForbidden, Detail: "this API key lacks the submit scope"}
	}
	return err
}

// submit admits the job, and retries through a full queue or an outage. Shedding at once would use up the client's
// tries in seconds.
func (c *call) submit(ctx context.Context) error {
	startBy, _ := c.deadlines()
	defer func() {
		c.job = jobs.Job{}
		c.release()
	}()
	for key := rand.Text(); ; {
		err := c.trySubmit(ctx, key)
		problem, refused := errors.AsType[*jobs.Problem](err)
		switch {
		case err == nil, refused && !isTransient(problem):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !refused && !store.IsTransient(err):
			return err
		}
		if refused {
			err = notRunError(problem.Detail)
		}
		c.mayKeepAlive.Store(refused && !c.mayRetry() && c.anyWorker(ctx))
		if c.overdue(startBy) {
			return err
		}
		if !sleep.For(ctx, c.slack/20) {
			return context.Cause(ctx)
		}
	}
}

func (c *call) trySubmit(ctx context.Context, key string) error {
	if err := c.authenticate(ctx); err != nil {
		return err
	}
	if err := c.storeLargeContents(ctx); err != nil {
		return err
	}
	if c.inlineBytes <= blobBytes {
		c.release() // Other requests must not wait for memory while this one waits for its full queue.
	}
	capTimeouts(&c.job.Limits, c.caller.Tenant.MaxLimits.Over(c.Gate.Maximums).Over(jobs.DefaultMaximums))
	receipt, err := c.Gate.Job(ctx, c.caller, key, c.job)
	c.jobID, c.wallSeconds = receipt.ID, c.job.Limits.WallSeconds
	return err
}

// isTransient reports whether a refusal is about the server's state, and not about the request.
func isTransient(problem *jobs.Problem) bool {
	return problem.Status == http.StatusTooManyRequests || problem.Status == http.StatusServiceUnavailable
}

// anyWorker reports whether a worker may yet run the job. It assumes so if Postgres is down, and it counts a
// worker whose lease has only just expired, as happens under overload.
func (c *call) anyWorker(ctx context.Context) bool {
	fleet, err := c.Gate.Store.RecentWorkers(ctx)
	return err != nil || len(fleet) > 0
}

func (c *call) overdue(startBy time.Time) bool {
	if c.mayKeepAlive.Load() {
		startBy = startBy.Add(maxKeepAlive)
	}
	return !time.Now().Before(startBy)
}

func (c *call) await(ctx context.Context) (jobs.Result, error) {
	startBy, _ := c.deadlines()
	for {
		limit := time.Until(startBy)
		if limit <= 0 {
			limit = c.slack / 2
		}
		result, err := c.Watcher.Job(ctx, c.caller.Tenant.ID, c.jobID, limit)
		switch {
		case result.State == jobs.StateDone:
			return result, nil
		case ctx.Err() != nil:
			return result, context.Cause(ctx)
		case err != nil && (c.overdue(startBy) || !store.IsTransient(err)):
			return result, err
		case err != nil:
			if !sleep.For(ctx, c.slack/20) {
				return result, context.Cause(ctx)
			}
			continue
		}
		c.mayKeepAlive.Store(result.State == jobs.StateRunning || !c.mayRetry() && c.anyWorker(ctx))
		if result.State == jobs.StateQueued && c.overdue(startBy) {
			return result, errBusy
		}
	}
}

// cancel cancels the job. If that is slow, as it is under overload, it goes on in the background and does not
// delay the answer.
func (c *call) cancel(ctx context.Context) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer stop()
		if err := c.Gate.CancelJob(ctx, c.caller, c.jobID); err != nil {
			c.Log.Warn("a job that nobody waits for will still run", "job", c.jobID, "error", err)
		}
	}()
	select {
	case <-done:
	case <-time.After(c.slack / 10):
	}
}
