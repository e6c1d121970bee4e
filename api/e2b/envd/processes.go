package envd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sys/unix"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
)

func (h *Handler) addProcessRoutes() {
	const service = "/process.Process/"
	streaming(h, service+"Start", call.start)
	streaming(h, service+"Connect", call.connect)
	unary(h, service+"List", call.list)
	unary(h, sendInputPath, call.sendInput, connect.WithReadMaxBytes(maxInputBytes))
	unary(h, service+"CloseStdin", call.closeStdin)
	unary(h, service+"SendSignal", call.sendSignal)
	unary(h, service+"Update", call.update)
	h.mux.Handle(service+"StreamInput", connect.NewClientStreamHandlerSimple(service+"StreamInput",
		func(ctx context.Context, requests *connect.ClientStream[streamInputRequest]) (*empty, error) {
			return &empty{}, h.explainRPC(ctx, callOf(ctx).streamInput(ctx, requests))
		}, rpcOptions))
}

type processConfig struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args"`
	Envs map[string]string `json:"envs"`
	Cwd  string            `json:"cwd,omitzero"`
}

type pty struct {
	Size struct {
		Cols int `json:"cols"`
		Rows int `json:"rows"`
	} `json:"size"`
}

func (p pty) size() jobs.TerminalSize {
	return jobs.TerminalSize{Rows: p.Size.Rows, Columns: p.Size.Cols}
}

// processRequest is the part of a request that names a process.
type processRequest struct {
	Process struct {
		PID int `json:"pid"`
	} `json:"process"`
}

type startRequest struct {
	Process processConfig `json:"process"`
	PTY     *pty          `json:"pty"`
	Stdin   *bool         `json:"stdin"`
	Tag     string        `json:"tag"`
}

func (c call) start(ctx context.Context, request *startRequest, out stream[processResponse]) error {
	if request.Tag != "" {
		return protocol.Unsupported("tag", "name the process by its pid")
	}
	config := request.Process
	spec := jobs.ProcessSpec{
		Command: append([]string{config.Cmd}, config.Args...), Env: config.Envs, Workdir: c.resolve(config.Cwd), User: c.user,
		Stdin: request.Stdin == nil || *request.Stdin,
	}
	if request.PTY != nil {
		spec.Terminal = new(request.PTY.size())
	}
	// The call's timeout is the process's too. Without one, the process outlives a stream that is dropped.
	if deadline, ok := ctx.Deadline(); ok {
		spec.WallSeconds = jobs.Amount(max(time.Until(deadline), time.Millisecond).Seconds())
	}
	process, err := c.Start(ctx, spec)
	if err != nil {
		return err
	}
	return c.follow(ctx, process.PID, protocol.FromStart, out)
}

func (c call) connect(ctx context.Context, request *processRequest, out stream[processResponse]) error {
	return c.follow(ctx, request.Process.PID, protocol.FromNow, out)
}

type processResponse struct {
	Event processEvent `json:"event"`
}

// processEvent has one of its fields.
type processEvent struct {
	Start *startEvent `json:"start,omitzero"`
	// Data has the bytes under stdout, stderr or pty.
	Data      map[string][]byte `json:"data,omitzero"`
	End       *endEvent         `json:"end,omitzero"`
	Keepalive *empty            `json:"keepalive,omitzero"`
}

type startEvent struct {
	PID int `json:"pid"`
}

type endEvent struct {
	ExitCode int    `json:"exitCode"`
	Exited   bool   `json:"exited"`
	Status   string `json:"status"`
	Error    string `json:"error,omitzero"`
}

func (c call) follow(ctx context.Context, pid int, from string, out stream[processResponse]) error {
	follower, err := c.Follow(ctx, pid, from)
	if err != nil {
		return err
	}
	terminal := follower.Process.Terminal
	send := func(event processEvent) error { return out.send(&processResponse{event}) }
	if err := send(processEvent{Start: &startEvent{PID: pid}}); err != nil {
		return err
	}
	return protocol.Relay(ctx, follower.Next, func(event jobs.ProcessEvent) error {
		switch {
		case event.Type == jobs.EventDone && event.Process.Status == jobs.StatusTimeout:
			return connect.NewError(connect.CodeDeadlineExceeded, errors.New("the command was killed at its timeout"))
		case event.Type == jobs.EventDone:
			if err := c.Confirm(ctx); err != nil {
				return err
			}
			return send(processEvent{End: endOf(event.Process)})
		case event.Type == jobs.EventDropped:
			return nil
		case terminal:
			return send(processEvent{Data: map[string][]byte{"pty": event.Bytes()}})
		}
		return send(processEvent{Data: map[string][]byte{string(event.Type): event.Bytes()}})
	}, out.quiet, func() error { return send(processEvent{Keepalive: &empty{}}) })
}

func endOf(process *jobs.Process) *endEvent {
	end := &endEvent{ExitCode: -1, Status: "signal: " + unix.SignalNum(process.Signal).String()}
	if process.ExitCode != nil {
		end = &endEvent{ExitCode: *process.ExitCode, Exited: true, Status: fmt.Sprintf("exit status %d", *process.ExitCode)}
	}
	if end.ExitCode != 0 {
		end.Error = end.Status
	}
	if process.Status == jobs.StatusMemoryLimit {
		end.Error += ", since the sandbox ran out of memory"
	}
	return end
}

type listResponse struct {
	Processes []listedProcess `json:"processes"`
}

type listedProcess struct {
	PID    int           `json:"pid"`
	Config processConfig `json:"config"`
}

func (c call) list(ctx context.Context, _ *empty) (response listResponse, err error) {
	processes, err := c.Processes(ctx)
	for _, process := range processes {
		if process.State == jobs.StateRunning && len(process.Command) > 0 {
			config := processConfig{Cmd: process.Command[0], Args: process.Command[1:], Cwd: process.Workdir}
			response.Processes = append(response.Processes, listedProcess{PID: process.PID, Config: config})
		}
	}
	return response, err
}

// processInput has one of its fields.
type processInput struct {
	Stdin []byte `json:"stdin"`
	PTY   []byte `json:"pty"`
}

type inputRequest struct {
	processRequest
	Input processInput `json:"input"`
}

func (c call) sendInput(ctx context.Context, request *inputRequest) (empty, error) {
	return empty{}, c.Input(ctx, request.Process.PID, append(request.Input.Stdin, request.Input.PTY...), false)
}

type streamInputRequest struct {
	Start *processRequest `json:"start"`
	Data  inputRequest    `json:"data"`
}

func (c call) streamInput(ctx context.Context, requests *connect.ClientStream[streamInputRequest]) error {
	var target processRequest
	for requests.Receive() {
		request := requests.Msg()
		if request.Start != nil {
			target = *request.Start
		}
		request.Data.processRequest = target
		if _, err := c.sendInput(ctx, &request.Data); err != nil {
			return err
		}
	}
	return requests.Err()
}

func (c call) closeStdin(ctx context.Context, request *processRequest) (empty, error) {
	return empty{}, c.Input(ctx, request.Process.PID, nil, true)
}

type signalRequest struct {
	processRequest
	Signal string `json:"signal"`
}

func (c call) sendSignal(ctx context.Context, request *signalRequest) (empty, error) {
	pid := request.Process.PID
	process, err := c.Process(ctx, pid)
	if err != nil {
		return empty{}, err
	}
	if process.State == jobs.StateRunning {
		err = c.Signal(ctx, pid, strings.TrimPrefix(request.Signal, "SIGNAL_"))
	}
	if process.State != jobs.StateRunning || protocol.Errno(err) == "EPIPE" {
		err = protocol.Refusal(http.StatusNotFound, "process %d has ended", pid)
	}
	return empty{}, err
}

type updateRequest struct {
	processRequest
	PTY *pty `json:"pty"`
}

func (c call) update(ctx context.Context, request *updateRequest) (empty, error) {
	if request.PTY == nil {
		return empty{}, nil
	}
	return empty{}, c.Resize(ctx, request.Process.PID, request.PTY.size())
}
