// Package live answers the calls that API nodes make, over the relay, to the processes, files and ports of this
// worker's held sandboxes. It writes the audit log, masks secrets, and bounds what the sandbox's agent says.
package live

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
	"example.com/kiln/worker/runner"
)

// Sandbox is a held sandbox that is borrowed for one call.
type Sandbox struct {
	runner.Access
	// Audit returns once the events are in the sandbox's audit trail.
	Audit func(context.Context, ...jobs.AuditEvent) error
	// Ended is closed when the sandbox has ended.
	Ended <-chan struct{}
	// Recalled is closed when it is about to move to another worker, without what is done from then on.
	Recalled <-chan struct{}
}

// Borrow returns one of the tenant's sandboxes, which stays in use until release is called, or ErrAbsent.
type Borrow func(ctx context.Context, tenant int32, id string) (_ Sandbox, release func(), err error)

// ErrAbsent means that the worker does not have the sandbox, or that the sandbox is another tenant's.
var ErrAbsent = errors.New("the worker does not have the sandbox")

// borrowTimeout is how long a call waits for a sandbox that is being set up or resumed.
const borrowTimeout = 20 * time.Second

// Handler answers calls. See package livecall for their form.
type Handler struct {
	borrow Borrow
	log    *slog.Logger
	calls  callLimiter

	mu sync.Mutex
	// histories has the history of each open sandbox that has one, by its Ended.
	histories map[<-chan struct{}]*history
}

// NewHandler returns a handler for the sandboxes that borrow finds.
func NewHandler(borrow Borrow, log *slog.Logger) *Handler {
	return &Handler{borrow: borrow, log: log, histories: map[<-chan struct{}]*history{}}
}

// call is a call together with its sandbox.
type call struct {
	livecall.Call
	box Sandbox
}

// response is the way back to the API node. It sends each write at once.
type response struct {
	http.ResponseWriter
	// streaming says that what follows is no Answer, so that a failure can only break the response off.
	streaming bool
}

func (r *response) Write(data []byte) (int, error) {
	n, err := r.ResponseWriter.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(r.ResponseWriter).Flush()
}

// beginStream sends the first answer of a call that goes on with a stream.
func (r *response) beginStream(answer livecall.Answer) error {
	r.streaming = true
	return livecall.Write(r, answer)
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, out := bufio.NewReader(r.Body), &response{ResponseWriter: w}
	request, err := livecall.Read[livecall.Call](body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	answer, err := h.answer(r.Context(), request, body, out)
	switch {
	case out.streaming && err == nil:
	case out.streaming, r.Context().Err() != nil:
		panic(http.ErrAbortHandler)
	case err != nil:
		_ = livecall.Write(w, h.explain(request, err)) // A write fails only if the API node has gone.
	default:
		_ = livecall.Write(w, answer)
	}
}

func (h *Handler) answer(ctx context.Context, request livecall.Call, body *bufio.Reader, out *response) (answer livecall.Answer, err error) {
	endCall, err := h.calls.begin(request.Tenant)
	if err != nil {
		return answer, err
	}
	opening, cancel := context.WithTimeoutCause(ctx, borrowTimeout, ErrAbsent)
	box, giveBack, err := h.borrow(opening, request.Tenant, request.Sandbox)
	cancel()
	if err != nil {
		endCall()
		return answer, err
	}
	release := func() {
		giveBack()
		endCall()
	}
	return untilRecalled(ctx, box, func(ctx context.Context) (livecall.Answer, error) {
		return h.carryOut(ctx, call{Call: request, box: box}, body, out, release)
	})
}

// untilRecalled interrupts a call when its sandbox is recalled, and then reports no success.
func untilRecalled(ctx context.Context, box Sandbox, call func(context.Context) (livecall.Answer, error)) (livecall.Answer, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		select {
		case <-box.Recalled:
			stop(ErrAbsent)
		case <-ctx.Done():
		}
	}()
	answer, err := call(ctx)
	select {
	case <-box.Recalled:
		return livecall.Answer{}, ErrAbsent
	default:
		return answer, err
	}
}

func (h *Handler) carryOut(ctx context.Context, c call, body *bufio.Reader, out *response, release func()) (answer livecall.Answer, err error) {
	if change := c.change(); change != nil {
		return h.historyOf(c.box).once(ctx, c, change, release)
	}

	defer release()
	switch c.Op {
	case livecall.Processes:
		answer, err = c.processes(ctx)
	case livecall.Attach:
		err = c.attach(ctx, out)
	case livecall.Stat:
		answer, err = c.stat(ctx)
	case livecall.List:
		answer, err = c.list(ctx)
	case livecall.Upload:
		answer, err = c.upload(ctx, body, out)
	case livecall.Download:
		err = c.download(ctx, out)
	case livecall.Watch:
		answer, err = c.watch(ctx)
	case livecall.Changes:
		answer, err = c.changes(ctx)
	case livecall.Unwatch:
		err = c.box.Live.Unwatch(ctx, c.Watcher)
	case livecall.Measure:
		answer, err = c.measure(ctx)
	case livecall.Dial:
		err = c.dial(ctx, body, out)
	default:
		err = problem(http.StatusNotImplemented, "the sandbox's worker is too old for this call; upgrade it")
	}
	return answer, c.explainRefusal(err)
}

// change returns the operation of a call that must not be carried out twice, or nil for any other.
func (c call) change() func(context.Context) (livecall.Answer, error) {
	switch c.Op {
	case livecall.Start:
		return c.start
	case livecall.Input:
		return c.input
	case livecall.Signal:
		return c.signal
	case livecall.Resize:
		return c.resize
	case livecall.MakeDir:
		return c.makeDir
	case livecall.Move:
		return c.move
	case livecall.Remove:
		return c.remove
	default:
		return nil
	}
}

func (c call) measure(ctx context.Context) (livecall.Answer, error) {
	usage, cores, err := c.box.Live.Usage(ctx)
	return livecall.Answer{Usage: livecall.Usage{Cores: cores, MemoryBytes: max(usage.MemoryBytes, 0), DiskBytes: max(usage.DiskBytes, 0)}}, err
}

// dial joins the call to a server in the sandbox, until the server closes or the API node hangs up.
func (c call) dial(ctx context.Context, body io.Reader, out *response) error {
	conn, err := c.box.Live.Dial(ctx, c.Port)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := out.beginStream(livecall.Answer{}); err != nil {
		return err
	}
	// This goroutine ends with the request at the latest, which closes body and fails conn.
	go func() {
		_, _ = io.Copy(conn, body)
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, err = io.Copy(out, conn)
	return err
}
