package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"example.com/kiln/api/live"
	"example.com/kiln/jobs"
	"example.com/kiln/store"
)

// liveRoute describes a route into a held sandbox. All of them need the scope that runs commands: the
// files of a running sandbox are more than a result shows, and looking at them keeps the sandbox awake.
func liveRoute(id, method, path, summary string, takes, gives *media) route {
	return route{
		id: id, method: method, path: "/v1/sandboxes/{id}/" + path, summary: summary, scope: store.ScopeSubmit,
		takes: takes, gives: gives, bodyOptional: takes == rawBytes,
		refusals: []int{http.StatusConflict, http.StatusGone, http.StatusTooManyRequests, http.StatusNotImplemented},
	}
}

func jsonOf[T any]() *media { return &media{"application/json", schemaOf[T]} }

func (s *Server) addProcessRoutes() {
	handle(s, liveRoute("start-process", http.MethodPost, "processes",
		"Start a process in a held sandbox, beside its steps", jsonOf[jobs.ProcessSpec](), nil), s.startProcess)
	handle(s, liveRoute("list-processes", http.MethodGet, "processes",
		"List the live processes that run, and those that ended last", nil, nil), s.listProcesses)
	handle(s, liveRoute("get-process", http.MethodGet, "processes/{pid}", "Get a live process", nil, nil), s.getProcess)
	handle(s, liveRoute("get-process-events", http.MethodGet, "processes/{pid}/events",
		"Follow a live process's output as server-sent events", nil, &media{eventsType, eventSchema[jobs.ProcessEvent]}), s.getProcessEvents)
	handle(s, liveRoute("write-stdin", http.MethodPost, "processes/{pid}/stdin", "Write to a live process's input", rawBytes, nil), s.writeStdin)
	handle(s, liveRoute("signal-process", http.MethodPost, "processes/{pid}/signal",
		"Send a signal to a live process's group", jsonOf[signalRequest](), nil), s.signalProcess)
	handle(s, liveRoute("resize-terminal", http.MethodPost, "processes/{pid}/resize",
		"Change the size of a live process's terminal", jsonOf[jobs.TerminalSize](), nil), s.resizeTerminal)
}

// ProcessParams name a live process.
type ProcessParams struct {
	IDParam
	PID int `path:"pid" minimum:"1" maximum:"2147483647"`
}

// maxProcessBodyBytes has space for the longest command and variables.
const maxProcessBodyBytes = 1 << 20

// readObject decodes a small JSON body, such as that of a call to a process.
func readObject[T any](ctx context.Context, r *request) (value T, err error) {
	release, err := readBody(ctx, r, "request", maxProcessBodyBytes, "pass large inputs in files", func(body []byte) error { return jobs.Decode(body, &value) })
	if err == nil {
		release()
	}
	return value, err
}

type startInput struct {
	IDParam
	IdempotencyParam
}

func (s *Server) startProcess(ctx context.Context, r *request, in *startInput) (*answer[jobs.Process], error) {
	spec, err := readObject[jobs.ProcessSpec](ctx, r)
	if err != nil {
		return nil, err
	}
	return reply(s.live.Sandbox(r.caller, in.ID).Once(in.IdempotencyKey).Start(ctx, spec))
}

type processList struct {
	Processes []jobs.Process `json:"processes"`
}

func (s *Server) listProcesses(ctx context.Context, r *request, in *IDParam) (*answer[processList], error) {
	processes, err := s.live.Sandbox(r.caller, in.ID).Processes(ctx)
	return reply(processList{processes}, err)
}

func (s *Server) getProcess(ctx context.Context, r *request, in *ProcessParams) (*answer[jobs.Process], error) {
	return reply(s.live.Sandbox(r.caller, in.ID).Process(ctx, in.PID))
}

type stdinInput struct {
	ProcessParams
	IdempotencyParam
	Close bool `query:"close" doc:"End the input after these bytes. A terminal gets Ctrl-D."`
}

func (s *Server) writeStdin(ctx context.Context, r *request, in *stdinInput) (*struct{}, error) {
	data, err := io.ReadAll(io.LimitReader(r.Body, jobs.MaxInputBytes+1))
	if err != nil {
		return nil, err
	}
	return nil, s.live.Sandbox(r.caller, in.ID).Once(in.IdempotencyKey).Input(ctx, in.PID, data, in.Close)
}

type controlInput struct {
	ProcessParams
	IdempotencyParam
}

type signalRequest struct {
	Signal string `json:"signal" pattern:"^SIG[A-Z0-9]+$" doc:"A name, such as SIGINT. SIGKILL also reaches all else that the process has started."`
}

func (s *Server) signalProcess(ctx context.Context, r *request, in *controlInput) (*struct{}, error) {
	body, err := readObject[signalRequest](ctx, r)
	if err != nil {
		return nil, err
	}
	return nil, s.live.Sandbox(r.caller, in.ID).Once(in.IdempotencyKey).Signal(ctx, in.PID, body.Signal)
}

func (s *Server) resizeTerminal(ctx context.Context, r *request, in *controlInput) (*struct{}, error) {
	size, err := readObject[jobs.TerminalSize](ctx, r)
	if err != nil {
		return nil, err
	}
	return nil, s.live.Sandbox(r.caller, in.ID).Once(in.IdempotencyKey).Resize(ctx, in.PID, size)
}

type processEventsInput struct {
	ProcessParams
	LastEventID string `header:"Last-Event-ID" doc:"Resume after the event that had this id."`
	Cursor      string `query:"cursor" doc:"The same as Last-Event-ID, which wins. A number of bytes skips that much output."`
	Follow      bool   `query:"follow" default:"true" doc:"With false, the stream ends at the present."`
}

func (s *Server) getProcessEvents(ctx context.Context, r *request, in *processEventsInput) (*huma.StreamResponse, error) {
	return s.stream(r, eventsType, func(ctx context.Context, w http.ResponseWriter) error {
		ctx, stop := s.whileAuthorized(ctx, r.Request)
		defer stop()
		attachment, err := s.live.Sandbox(r.caller, in.ID).Attach(ctx, in.PID, cmp.Or(in.LastEventID, in.Cursor), in.Follow)
		if err != nil {
			return err
		}
		defer attachment.Close()
		return sendProcessEvents(w, attachment)
	}), nil
}

// sendProcessEvents writes the events as they come, and a comment at each heartbeat.
func sendProcessEvents(w http.ResponseWriter, attachment *live.Attachment) error {
	var writing sync.Mutex
	flushed := func(write func() error) error {
		writing.Lock()
		defer writing.Unlock()
		if err := write(); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	}
	defer everyHeartbeat(func() {
		// A failure ends the request's context, and with it the attachment.
		_ = flushed(func() error {
			_, err := io.WriteString(w, ":\n\n")
			return err
		})
	})()

	for {
		event, err := attachment.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := flushed(func() error { return writeEvent(w, event.Cursor, event.Type, event) }); err != nil {
			return err
		}
	}
}

// everyHeartbeat calls beat at each heartbeat, in another goroutine. stop waits for a call that is under way.
func everyHeartbeat(beat func()) (stop func()) {
	var beating sync.WaitGroup
	stopped, ticker := make(chan struct{}), time.NewTicker(heartbeat)
	beating.Go(func() {
		for {
			select {
			case <-ticker.C:
				beat()
			case <-stopped:
				return
			}
		}
	})
	return func() {
		ticker.Stop()
		close(stopped)
		beating.Wait()
	}
}

// whileAuthorized returns a context that ends soon after the request's key is revoked. It outlasts an outage of Postgres.
func (s *Server) whileAuthorized(ctx context.Context, r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := everyHeartbeat(func() {
		_, err := s.authorize(r.WithContext(ctx), store.ScopeSubmit)
		if errors.As(err, new(*jobs.Problem)) {
			cancel()
		}
	})
	return ctx, func() {
		cancel()
		stop()
	}
}
