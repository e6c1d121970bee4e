package interpreter

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/api/e2b/internal/protocol"
	"example.com/kiln/jobs"
)

const clientPath = "/opt/kiln/kernel_client.py"

type request struct {
	Action   string `json:"action"`
	Context  string `json:"context,omitzero"`
	Language string `json:"language,omitzero"`
	Cwd      string `json:"cwd,omitzero"`
	// Code is the digest of the code, for the audit log.
	Code string `json:"code,omitzero"`
}

// event has the fields of every type of event.
type event struct {
	Type      string                    `json:"type"`
	Count     int                       `json:"count"`
	Text      string                    `json:"text"`
	Main      bool                      `json:"main"`
	Data      map[string]jsontext.Value `json:"data"`
	Name      string                    `json:"name"`
	Value     string                    `json:"value"`
	Traceback string                    `json:"traceback"`
	Contexts  []codeContext             `json:"contexts"`
	Message   string                    `json:"message"`
	Missing   bool                      `json:"missing"`
}

type codeContext struct {
	ID       string `json:"id"`
	Language string `json:"language"`
	Cwd      string `json:"cwd"`
}

const (
	// Code up to maxVariableBytes goes in codeVariable, which saves two calls. In an argument, `pkill -f` would find it.
	codeVariable     = "KILN_CODE"
	maxVariableBytes = 32 << 10
	maxEventBytes    = 32 << 20
	maxStderrBytes   = 1000
)

var errNoInterpreter = protocol.Refusal(http.StatusBadRequest,
	"the sandbox has no code interpreter; create it from the template %s, or from an image that is built on code-interpreter", Template)

// client is the process that carries one request.
type client struct {
	box      protocol.Sandbox
	pid      int
	follower *protocol.Follower
	// unread is output that is no event yet, and has no newline before scanned.
	unread  []byte
	scanned int
	// skipping says that the rest of a line is left out.
	skipping bool
	stderr   []byte
}

// start sends a request. The caller must stop the client unless it reads all the events.
func start(ctx context.Context, box protocol.Sandbox, wanted request, code string, env map[string]string) (*client, error) {
	text, err := json.Marshal(wanted, protocol.Encoding)
	if err != nil {
		return nil, err
	}
	spec := jobs.ProcessSpec{
		Command: []string{"/usr/bin/python3", "-I", "-S", clientPath, "call", string(text)}, Workdir: box.Workdir,
		Env: map[string]string{}, Stdin: len(code) > maxVariableBytes || strings.Contains(code, "\x00"),
	}
	maps.Copy(spec.Env, env)
	if spec.Env[codeVariable] = code; spec.Stdin {
		spec.Env[codeVariable] = ""
	}
	process, err := box.Start(ctx, spec)
	if protocol.Errno(err) == "ENOENT" {
		return nil, errNoInterpreter
	}
	if err != nil {
		return nil, err
	}
	c := &client{box: box, pid: process.PID}
	c.follower, err = box.Follow(ctx, c.pid, protocol.FromStart)
	if err == nil && spec.Stdin {
		// If the client has ended, its output says why.
		if err = box.Input(ctx, c.pid, []byte(code), true); protocol.Errno(err) == "EPIPE" {
			err = nil
		}
	}
	if err != nil {
		c.stop(ctx)
	}
	return c, err
}

// stop kills the client, which interrupts its code.
func (c *client) stop(ctx context.Context) {
	ctx, cancel := protocol.CleanUpContext(ctx)
	defer cancel()
	_ = c.box.Signal(ctx, c.pid, "SIGKILL") // If it fails, the code runs to its end.
}

// next returns the next event, and io.EOF after the last. A refusal is an error.
func (c *client) next(ctx context.Context) (event, error) {
	for {
		if end := bytes.IndexByte(c.unread[c.scanned:], '\n'); end >= 0 {
			line, skipped := c.unread[:c.scanned+end], c.skipping
			c.unread, c.scanned, c.skipping = c.unread[len(line)+1:], 0, false
			if skipped {
				return event{Type: "stderr", Text: "[kiln left out a result that is larger than the maximum of 32 MiB]\n"}, nil
			}
			return decode(line)
		}
		if c.skipping || len(c.unread) > maxEventBytes {
			c.unread, c.skipping = nil, true
		}
		c.scanned = len(c.unread)
		if err := c.read(ctx); err != nil {
			return event{}, err
		}
	}
}

func decode(line []byte) (decoded event, err error) {
	switch {
	case json.Unmarshal(line, &decoded, protocol.Encoding) != nil:
		err = protocol.Refusal(http.StatusInternalServerError, "the code interpreter in the sandbox does not answer as it should")
	case decoded.Type == "refused" && decoded.Missing:
		err = protocol.Refusal(http.StatusNotFound, "%s", decoded.Message)
	case decoded.Type == "refused":
		err = protocol.Refusal(http.StatusBadRequest, "%s", decoded.Message)
	}
	return decoded, err
}

func (c *client) read(ctx context.Context) error {
	output, err := c.follower.Next(ctx)
	switch {
	case err != nil:
		return err
	case output.Type == jobs.EventStdout:
		c.unread = append(c.unread, output.Bytes()...)
	case output.Type == jobs.EventStderr:
		c.stderr = append(c.stderr, output.Text[:min(len(output.Text), maxStderrBytes-len(c.stderr))]...)
	case output.Type != jobs.EventDone || output.Process.Status == jobs.StatusOK:
	case bytes.Contains(c.stderr, []byte("can't open file")):
		return errNoInterpreter
	default:
		return protocol.Refusal(http.StatusInternalServerError, "the code interpreter failed (%s): %s", output.Process.Status, c.stderr)
	}
	return nil
}

// ask makes a request on contexts, and returns those that it concerns, which are at least one.
func ask(ctx context.Context, box protocol.Sandbox, wanted request) ([]codeContext, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := start(ctx, box, wanted, "", nil)
	if err != nil {
		return nil, err
	}
	answer, err := c.next(ctx)
	if errors.Is(err, io.EOF) || err == nil && len(answer.Contexts) == 0 {
		err = protocol.Refusal(http.StatusInternalServerError, "the code interpreter in the sandbox gave no answer")
	}
	return answer.Contexts, err
}
