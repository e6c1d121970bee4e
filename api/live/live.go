// Package live reaches the processes, files and ports of held sandboxes, on whichever worker has them.
// The native routes call it, and so can the translator of another protocol.
//
// A refusal is a *jobs.Problem or a *jobs.FieldError, and a sandbox that is not the caller's is store.ErrNotFound.
// Any other error means that kiln failed.
package live

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"example.com/kiln/api/admit"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
	"example.com/kiln/jobs/queue/relay"
	"example.com/kiln/store"
)

// openTimeout is how long a call waits for a worker to take the sandbox, before the caller is told to try again.
const openTimeout = 2 * time.Second

// Client has an API node's links to workers. It is safe for concurrent use.
type Client struct {
	gate  *admit.Gate
	relay *relay.Client
	log   *slog.Logger
}

// New returns a client, which must be closed.
func New(gate *admit.Gate, log *slog.Logger) *Client {
	return &Client{gate: gate, relay: relay.NewClient(gate.Redis), log: log}
}

// Close breaks off all calls.
func (c *Client) Close() { c.relay.Close() }

// Sandbox is a held sandbox as one caller reaches it. Each call checks that it is the caller's, and that it is open.
type Sandbox struct {
	client         *Client
	caller         store.Caller
	id             string
	idempotencyKey string
}

// Sandbox names a held sandbox. The caller's key must allow it to run commands.
func (c *Client) Sandbox(caller store.Caller, id string) Sandbox {
	return Sandbox{client: c, caller: caller, id: id}
}

// Once returns the sandbox for one call that changes something. If the same call came before
// with the same key, it gets that call's answer, and is not carried out again. key may be empty.
func (s Sandbox) Once(key string) Sandbox {
	s.idempotencyKey = key
	return s
}

func problem(status int, format string, args ...any) *jobs.Problem {
	return &jobs.Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

func unavailable(detail string) *jobs.Problem {
	refusal := problem(http.StatusServiceUnavailable, "%s; try again", detail)
	refusal.RetryAfterSeconds = 1
	return refusal
}

// The failures after which nothing has been done, so that a call can be made again.
var (
	errQueued      = errors.New("the sandbox is still waiting for a worker")
	errAbsent      = errors.New("the sandbox is still being set up, or is ending")
	errUnreachable = errors.New("the sandbox's worker cannot be reached")
)

// ask makes a call that has one answer.
func (s Sandbox) ask(ctx context.Context, call livecall.Call) (livecall.Answer, error) {
	stream, answer, err := s.open(ctx, call)
	if err != nil {
		return answer, err
	}
	return answer, stream.Close()
}

// open makes a call and reads its first answer. The stream lasts until ctx ends, and must be closed.
func (s Sandbox) open(ctx context.Context, call livecall.Call) (*stream, livecall.Answer, error) {
	call.Tenant, call.Actor, call.IdempotencyKey = s.caller.Tenant.ID, s.caller.Actor(), []byte(s.idempotencyKey)
	deadline := time.Now().Add(openTimeout)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		stream, answer, err := s.tryToOpen(ctx, call)
		if !errors.Is(err, errQueued) && !errors.Is(err, errAbsent) && !errors.Is(err, errUnreachable) {
			return stream, answer, err
		}
		if time.Now().After(deadline) || ctx.Err() != nil {
			return nil, answer, unavailable(err.Error())
		}
		sleep.For(ctx, pause)
	}
}

func (s Sandbox) tryToOpen(ctx context.Context, call livecall.Call) (*stream, livecall.Answer, error) {
	worker, err := s.findWorker(ctx)
	if err != nil {
		return nil, livecall.Answer{}, err
	}
	call.Sandbox = worker.SandboxID
	stream, err := s.client.send(ctx, worker, call)
	if err != nil {
		return nil, livecall.Answer{}, err
	}
	answer, err := stream.readAnswer()
	if err != nil {
		_ = stream.Close()
		return nil, answer, err
	}
	return stream, answer, nil
}

func (s Sandbox) findWorker(ctx context.Context) (store.SandboxWorker, error) {
	worker, err := s.client.gate.Store.SandboxWorker(ctx, s.caller.Tenant.ID, s.id)
	switch {
	case err != nil:
		return worker, err
	case worker.Finished:
		return worker, s.explainEnd(ctx)
	case worker.WorkerID == "":
		return worker, errQueued
	case worker.RelayKey == nil:
		return worker, problem(http.StatusNotImplemented, "the sandbox's worker is too old for processes, streamed files and ports; upgrade it")
	}
	return worker, nil
}

// explainEnd returns the 410 that a step would get.
func (s Sandbox) explainEnd(ctx context.Context) error {
	held, err := s.client.gate.FindSandbox(ctx, s.caller, s.id)
	if err != nil {
		return err
	}
	if err := held.CheckOpen(ctx); err != nil {
		return err
	}
	return errAbsent
}

func (c *Client) send(ctx context.Context, worker store.SandboxWorker, call livecall.Call) (*stream, error) {
	var line bytes.Buffer
	if err := livecall.Write(&line, call); err != nil {
		return nil, err
	}
	rest, writer := io.Pipe()
	if call.Op != livecall.Upload && call.Op != livecall.Dial {
		_ = writer.Close()
	}
	ctx, cancel := context.WithCancel(ctx)
	// The transport does not notice the end of ctx while it waits for the body.
	context.AfterFunc(ctx, func() { _ = writer.CloseWithError(context.Canceled) })
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://worker/", readCloser{io.MultiReader(&line, rest), rest})
	if err != nil {
		cancel()
		return nil, err
	}
	response, err := c.relay.Do(worker.WorkerID, worker.RelayKey, request) //nolint:bodyclose // The stream closes it.
	if err == nil {
		return &stream{reader: bufio.NewReader(response.Body), body: response.Body, writer: writer, cancel: cancel}, nil
	}
	defer cancel()
	if ctx.Err() == nil {
		c.log.Debug("a call to a worker failed", "worker", worker.WorkerID, "error", err)
	}
	if errors.Is(err, relay.ErrNotSent) {
		return nil, errUnreachable
	}
	return nil, brokenOff()
}

func brokenOff() error { return unavailable("the connection to the sandbox broke off") }

type readCloser struct {
	io.Reader
	io.Closer
}

// stream is a call that is under way. Its bytes come from the worker, and for an upload or a port also go there.
type stream struct {
	reader *bufio.Reader
	body   io.Closer
	writer *io.PipeWriter
	cancel context.CancelFunc
}

// readAnswer returns a refusal as the error.
func (s *stream) readAnswer() (livecall.Answer, error) {
	answer, err := livecall.Read[livecall.Answer](s.reader)
	switch {
	case err != nil:
		return answer, brokenOff()
	case answer.Absent:
		return answer, errAbsent
	case answer.Problem != nil:
		return answer, answer.Problem
	}
	return answer, nil
}

func (s *stream) Read(buffer []byte) (int, error) { return s.reader.Read(buffer) }

func (s *stream) Write(data []byte) (int, error) { return s.writer.Write(data) }

func (s *stream) Close() error {
	s.cancel()
	_ = s.body.Close() // It can only report the cancellation.
	return nil
}
