package sandboxfusion

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/admit"
	"example.com/kiln/store"
)

// maxHold bounds how long a request that cannot be shed is kept waiting for a slot.
const maxHold = 30 * time.Minute

// call is one /run_code request.
//
// verl scores a read that times out, and any refusal but 504, as a failed test.
// So a job that has not started while it could still end in time is cancelled
// and shed with 504. A client that would not try again is held instead: it gets
// white space, which keeps its read alive, until the answer is there.
type call struct {
	*handler
	began       time.Time
	token       string
	request     *request
	job         jobs.Job
	compiled    bool
	fingerprint fingerprint
	try         int

	caller store.Caller
	jobID  string
	// holdable says that the job is running, or that it waits its turn for a client that cannot be shed.
	holdable atomic.Bool
	// held says that the answer has begun, so that it is too late to shed.
	held atomic.Bool
}

var (
	errBusy     = errors.New("no sandbox became free in time")
	errStopping = errors.New("the server is stopping")
)

// mayRetry is false for verl's last try, once the answer has begun, and for a
// request that is neither verl's nor the SDK's: both always send compile_timeout.
func (c *call) mayRetry() bool {
	return c.try < lastTry && !c.held.Load() && c.request.CompileTimeout != 0
}

// deadlines returns when the job must have started, and when the client must have heard something.
func (c *call) deadlines() (start, answer time.Time) {
	const longest = 1e6 // Admission refuses such a limit, but it must not overflow first.
	compile := min(cmp.Or(c.request.CompileTimeout, defaultTimeoutSeconds), longest).Duration()
	answer = c.began.Add(compile + min(c.job.Limits.WallSeconds, longest).Duration() + c.slack*8/10)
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

	problem, refused := errors.AsType[*jobs.Problem](err)
	switch held := c.held.Load(); {
	case err == nil && held:
		write(w, reply)
	case err == nil:
		answer(w, http.StatusOK, reply)
	case held:
		write(w, sandboxError(c.explain(err)))
	case refused:
		refuse(w, problem)
	default:
		c.retries.add(c.fingerprint, c.try, time.Now())
		refuse(w, &jobs.Problem{Status: http.StatusGatewayTimeout, Detail: c.explain(err) + "; try again"})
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
		// On a starved host the store may not have answered yet, which must not cost the last try.
		patient := (c.try >= lastTry || c.held.Load()) && time.Since(deadline) < maxHold
		if !patient && !c.holdable.Load() {
			giveUp(errBusy)
			<-done
			return
		}
		if !c.held.Swap(true) {
			begin(w, http.StatusOK)
		}
		_, _ = io.WriteString(w, " ")
		_ = http.NewResponseController(w).Flush()
	}
}

// explain keeps the words of kiln's own faults for the log.
func (c *call) explain(err error) string {
	_, refused := errors.AsType[*jobs.Problem](err)
	_, notRun := errors.AsType[notRunError](err)
	switch {
	case refused, notRun, errors.Is(err, errBusy):
		return err.Error()
	case errors.Is(err, context.Canceled):
		return errStopping.Error()
	}
	c.Log.Error("run_code failed", "job", c.jobID, "error", err)
	return "kiln failed to run the code"
}

// notRunError says why a job found no room, was failed by kiln or was cancelled.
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
	for _, name := range c.request.FetchFiles {
		if slices.ContainsFunc(result.Artifacts, func(a jobs.Artifact) bool { return a.Path == path.Clean(name) }) {
			if reply.Files[name], err = c.Gate.Store.Artifact(ctx, c.caller.Tenant.ID, c.jobID, path.Clean(name)); err != nil {
				return response{}, err
			}
		}
	}
	return reply, nil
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

// submit goes on through a full queue or an outage: shedding at once would use up the client's tries in seconds.
func (c *call) submit(ctx context.Context) error {
	startBy, _ := c.deadlines()
	for key := rand.Text(); ; {
		err := c.authenticate(ctx)
		if err == nil {
			var receipt admit.Receipt
			receipt, err = c.Gate.Job(ctx, c.caller, key, c.job)
			c.jobID = receipt.ID
		}
		problem, refused := errors.AsType[*jobs.Problem](err)
		if err == nil || refused && !mayPass(problem) {
			return err
		}
		if refused {
			err = notRunError(problem.Detail)
		}
		c.holdable.Store(refused && !c.mayRetry() && c.anyWorker(ctx))
		if c.overdue(startBy) {
			return err
		}
		if err := c.pause(ctx); err != nil {
			return err
		}
	}
}

func (c *call) pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-time.After(c.slack / 20):
	}
	return context.Cause(ctx)
}

// mayPass says whether a refusal is about the server's state, not about the request.
func mayPass(problem *jobs.Problem) bool {
	return problem.Status == http.StatusTooManyRequests || problem.Status == http.StatusServiceUnavailable
}

// anyWorker says whether holding could help. It may if the store is away, or if
// a worker has only just let its lease run out, as a starved one does.
func (c *call) anyWorker(ctx context.Context) bool {
	fleet, err := c.Gate.Store.RecentWorkers(ctx)
	return err != nil || len(fleet) > 0
}

func (c *call) overdue(startBy time.Time) bool {
	if c.holdable.Load() {
		startBy = startBy.Add(maxHold)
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
		case err != nil && c.overdue(startBy):
			return result, err
		case err != nil:
			if err := c.pause(ctx); err != nil {
				return result, err
			}
			continue
		}
		c.holdable.Store(result.State == jobs.StateRunning || !c.mayRetry() && c.anyWorker(ctx))
		if result.State == jobs.StateQueued && c.overdue(startBy) {
			return result, errBusy
		}
	}
}

// cancel goes on behind the answer if it is slow, as it is under the overload that it should relieve.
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
