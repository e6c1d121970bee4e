package live

import (
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/sys/unix"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/livecall"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

func problem(status int, format string, args ...any) *jobs.Problem {
	return &jobs.Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// explain turns the failure of a call into its answer. The causes of kiln's own failures go only to the log.
func (h *Handler) explain(request livecall.Call, err error) livecall.Answer {
	if refusal, ok := errors.AsType[*jobs.Problem](err); ok {
		return livecall.Answer{Problem: refusal}
	}
	if fault, ok := errors.AsType[*jobs.FieldError](err); ok {
		refusal := problem(http.StatusBadRequest, "%s", fault.Error())
		refusal.Field = fault.Field
		return livecall.Answer{Problem: refusal}
	}
	switch {
	case errors.Is(err, ErrAbsent), errors.Is(err, sandbox.ErrLost):
		return livecall.Answer{Absent: true}
	case errors.Is(err, wire.ErrProtocol):
		return livecall.Answer{Problem: problem(http.StatusConflict, "the agent in the sandbox does not answer as it should; close the sandbox")}
	}
	h.log.Error("a call to a held sandbox failed", "sandbox", request.Sandbox, "operation", request.Op, "error", err)
	return livecall.Answer{Problem: problem(http.StatusInternalServerError, "kiln failed; its worker's log says why")}
}

// explainRefusal turns the agent's refusal into a problem with its errno. It returns any other error unchanged.
func (c call) explainRefusal(err error) error {
	refused, ok := errors.AsType[*sandbox.RefusedError](err)
	if !ok {
		return err
	}
	status, detail := http.StatusConflict, c.text(refused.Reason, maxTextBytes)
	if refused.Errno == wire.ErrnoNoUser {
		refusal := problem(status, "%s", detail)
		refusal.Field = "user"
		return refusal
	}
	switch errno := refused.Errno; {
	case c.Op == livecall.Dial:
		status, detail = http.StatusBadGateway, fmt.Sprintf("no server in the sandbox takes connections on port %d: %s", c.Port, detail)
	case errno == unix.ESRCH && c.Path == nil:
		status, detail = http.StatusNotFound, fmt.Sprintf("the sandbox has no live process %d", c.PID)
	case errno == unix.ENOENT && c.Op != livecall.Start:
		status = http.StatusNotFound
	case errno == wire.ErrnoSpecialFile:
		detail += "; it is a FIFO, a socket or a device, so use a command"
	case errno == unix.ENOSPC:
		detail += fmt.Sprintf("; limits.disk_mb is %d", c.box.Job.Limits.DiskMB)
	case errno == unix.EROFS:
		detail += "; open the sandbox with the directory in writable"
	case errno == unix.EXDEV:
		detail += "; the two paths are on different file systems, so use mv"
	}
	refusal := problem(status, "%s", detail)
	refusal.Errno = unix.ErrnoName(refused.Errno)
	return refusal
}

// maxTextBytes bounds a path or a message from the agent, and maxNameBytes the name of a file, a user or a group.
const maxTextBytes, maxNameBytes = 4096, 255

// text returns at most limit bytes of a text from the sandbox, masked and as UTF-8.
func (c call) text(text string, limit int) string {
	masked, _ := c.box.Secrets().Apply([]byte(text[:min(len(text), limit)]), len(text) > limit, limit)
	return jobs.AsText(masked)
}
