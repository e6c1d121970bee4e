// Package envd translates the calls that E2B's SDKs make to the daemon in a sandbox: those on processes and files.
// Most are Connect RPCs. Their messages are plain structs here, since both SDKs use Connect's JSON codec.
package envd

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/go-json-experiment/json"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
)

// Version is the release of envd whose features are served. The SDKs switch features on by it.
const Version = "0.6.4"

// Paths are the patterns of the routes that Handler serves.
var Paths = []string{"/process.Process/", "/filesystem.Filesystem/", "/files"}

// Of all requests, only input for a process may be large.
const (
	sendInputPath = "/process.Process/SendInput"
	maxInputBytes = 32 << 20
)

// Handler serves the routes.
type Handler struct {
	log *slog.Logger
	mux *http.ServeMux
}

// New returns a handler.
func New(log *slog.Logger) *Handler {
	h := &Handler{log: log, mux: http.NewServeMux()}
	h.addProcessRoutes()
	h.addFilesystemRoutes()
	h.addWatchRoutes()
	h.addTransferRoutes()
	return h
}

// call is a request's sandbox, and the user that it acts for.
type call struct {
	protocol.Sandbox
	user string
}

type callKey struct{}

func callOf(ctx context.Context) call { return ctx.Value(callKey{}).(call) }

// Serve answers a request for a sandbox.
func (h *Handler) Serve(w http.ResponseWriter, r *http.Request, box protocol.Sandbox) {
	user, _, _ := r.BasicAuth()
	c := call{Sandbox: box, user: cmp.Or(r.URL.Query().Get("username"), user, box.User)}
	if r.URL.Path == sendInputPath {
		release, err := box.AwaitTurn(r)
		if err != nil {
			Refuse(w, r, h.explain(r.Context(), err))
			return
		}
		defer release()
	}
	h.mux.ServeHTTP(flusher{w}, r.WithContext(context.WithValue(r.Context(), callKey{}, c)))
}

// Refuse answers a request that reaches no sandbox, in the form that its client reads.
func Refuse(w http.ResponseWriter, r *http.Request, problem *jobs.Problem) {
	if r.Method == http.MethodPost && r.URL.Path != "/files" && strings.Contains(r.Header.Get("Content-Type"), "json") {
		_ = connect.NewErrorWriter(codecs...).Write(w, r, asConnectError(problem)) // A write fails only if the client has gone.
		return
	}
	protocol.WriteProblem(w, problem)
}

// flusher has the method by which Connect knows that it can stream.
type flusher struct{ http.ResponseWriter }

func (f flusher) Flush() { _ = http.NewResponseController(f.ResponseWriter).Flush() } // The next write fails too.

func (f flusher) Unwrap() http.ResponseWriter { return f.ResponseWriter }

// codec is Connect's JSON for structs that are no protocol buffers.
type codec string

func (c codec) Name() string { return string(c) }

func (codec) Marshal(message any) ([]byte, error) { return json.Marshal(message, protocol.Encoding) }

func (codec) Unmarshal(data []byte, message any) error {
	return json.Unmarshal(data, message, protocol.Encoding, json.MatchCaseInsensitiveNames(true))
}

var codecs = []connect.HandlerOption{connect.WithCodec(codec("json")), connect.WithCodec(codec("json; charset=utf-8"))}

var rpcOptions = connect.WithHandlerOptions(
	connect.WithHandlerOptions(codecs...), connect.WithReadMaxBytes(protocol.SmallBytes), connect.WithCompression("gzip", nil, nil))

// empty is a message with no fields.
type empty struct{}

func unary[Request, Response any](h *Handler, procedure string, serve func(call, context.Context, *Request) (Response, error), options ...connect.HandlerOption) {
	h.mux.Handle(procedure, connect.NewUnaryHandlerSimple(procedure, func(ctx context.Context, request *Request) (*Response, error) {
		response, err := serve(callOf(ctx), ctx, request)
		if err == nil {
			err = callOf(ctx).Confirm(ctx)
		}
		return &response, h.explainRPC(ctx, err)
	}, rpcOptions, connect.WithHandlerOptions(options...)))
}

// stream is the answer to a call that has many.
type stream[Response any] struct {
	send func(*Response) error
	// quiet is the time after which it sends a sign of life.
	quiet time.Duration
}

// maxQuiet is below the time after which common proxies give up on a silent stream.
const maxQuiet = 15 * time.Second

func streaming[Request, Response any](h *Handler, procedure string, serve func(call, context.Context, *Request, stream[Response]) error) {
	h.mux.Handle(procedure, connect.NewServerStreamHandler(procedure,
		func(ctx context.Context, request *connect.Request[Request], responses *connect.ServerStream[Response]) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			responses.ResponseHeader().Set("X-Accel-Buffering", "no")
			begun := false
			out := stream[Response]{quiet: maxQuiet, send: func(response *Response) error {
				begun = true
				return responses.Send(response)
			}}
			if seconds, _ := strconv.ParseUint(request.Header().Get("Keepalive-Ping-Interval"), 10, 16); seconds > 0 {
				out.quiet = min(out.quiet, time.Duration(seconds)*time.Second)
			}
			err := serve(callOf(ctx), ctx, request.Msg, out)
			if begun && protocol.HasEnded(err) {
				return connect.NewError(connect.CodeUnavailable, errors.New("the sandbox was killed or reached its end of life, or has been paused"))
			}
			return h.explainRPC(ctx, err)
		}, rpcOptions))
}

func (h *Handler) explainRPC(ctx context.Context, err error) error {
	switch {
	case err == nil || errors.As(err, new(*connect.Error)):
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return connect.NewError(connect.CodeDeadlineExceeded, ctx.Err())
	}
	return asConnectError(h.explain(ctx, err))
}

// explain gives the refusals of a sandbox the statuses that envd has for them.
func (h *Handler) explain(ctx context.Context, err error) *jobs.Problem {
	problem := *protocol.ExplainCall(ctx, h.log, err)
	switch {
	case problem.Field == "user":
		problem.Status = http.StatusUnauthorized
	case problem.Errno == "ENOSPC":
		problem.Status = http.StatusInsufficientStorage
	case problem.Errno == "EAGAIN":
		problem.Status = http.StatusTooManyRequests
	case problem.Status == http.StatusConflict:
		problem.Status = http.StatusBadRequest
	}
	return &problem
}

var codes = map[int]connect.Code{
	http.StatusBadRequest: connect.CodeInvalidArgument, http.StatusRequestEntityTooLarge: connect.CodeInvalidArgument,
	http.StatusUnauthorized: connect.CodeUnauthenticated, http.StatusForbidden: connect.CodePermissionDenied,
	http.StatusNotFound: connect.CodeNotFound, http.StatusNotImplemented: connect.CodeUnimplemented,
	http.StatusTooManyRequests: connect.CodeResourceExhausted,
	http.StatusBadGateway:      connect.CodeUnavailable, http.StatusServiceUnavailable: connect.CodeUnavailable,
}

func asConnectError(problem *jobs.Problem) *connect.Error {
	return connect.NewError(cmp.Or(codes[problem.Status], connect.CodeInternal), problem)
}
