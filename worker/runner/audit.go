package runner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/sandbox/wire"
)

// maxEgressEvents bounds an attempt's events for single destinations. The proxy bounds only those of one run, and a job may have many.
const maxEgressEvents = 2000

// auditState lets an attempt add to events that it has recorded already. Its maps are their Detail.
type auditState struct {
	// lastCommand has the latest command of each purpose, as long as only commands have followed it.
	lastCommand  map[purpose]map[string]any
	egressEvents int
	// otherEgress has, for each kind, the one event that counts the connections past maxEgressEvents.
	otherEgress map[jobs.AuditKind]map[string]any
}

func newAuditState() auditState {
	return auditState{lastCommand: map[purpose]map[string]any{}, otherEgress: map[jobs.AuditKind]map[string]any{}}
}

func (a *attempt) audit(kind jobs.AuditKind, detail map[string]any) {
	a.auditAt(time.Now(), kind, detail)
}

func (a *attempt) auditAt(at time.Time, kind jobs.AuditKind, detail map[string]any) {
	if kind != jobs.AuditCommand {
		clear(a.audited.lastCommand)
	}
	a.run.Events = append(a.run.Events, jobs.AuditEvent{Time: at, Kind: kind, Detail: detail})
}

func (a *attempt) auditSandbox(purpose purpose, box *sandbox.Sandbox, pooled bool) {
	spec := box.Spec()
	detail := map[string]any{
		"purpose": purpose, "backend": a.config.Backend.Name(), "image": spec.Image.String(),
		"memory_mb": spec.MemoryBytes >> 20, "cpus": spec.CPUs, "pids": spec.Pids, "disk_mb": spec.DiskBytes >> 20,
		"pooled": pooled, "warm": box.Warm(),
	}
	if len(spec.Writable) > 0 {
		detail["writable"] = spec.Writable
	}
	if spec.Disk {
		detail["writable"] = []string{"/"}
	}
	if spec.Checkpoint != "" {
		detail["restored"] = true
	}
	if len(spec.Layers) > 0 {
		detail["layer"] = true
	}
	if spec.Root {
		detail["root"] = true
	}
	if spec.GPUs > 0 {
		detail["gpus"] = spec.GPUs
	}
	a.audit(jobs.AuditSandbox, detail)
}

// auditCommand records a command. The runs of one command for many cases share an event.
func (a *attempt) auditCommand(purpose purpose, user string, command sandbox.Command) {
	argv := Abridged(command.Argv)
	last := a.audited.lastCommand[purpose]
	if lastArgv, ok := last["argv"].([]string); ok && slices.Equal(lastArgv, argv) {
		runs, _ := last["runs"].(int)
		last["runs"] = runs + 1
		return
	}
	detail := map[string]any{
		"purpose": purpose, "user": cmp.Or(user, jobs.UserJob), "argv": argv, "dir": command.Dir, "runs": 1,
		"wall_seconds": command.Wall.Seconds(), "cpu_seconds": command.CPU.Seconds(), "output_bytes": command.OutputBytes,
	}
	a.audit(jobs.AuditCommand, detail)
	a.audited.lastCommand[purpose] = detail
}

// auditConnections records the connections to one destination, whose name must be masked already.
func (a *attempt) auditConnections(purpose purpose, decision egress.Decision) {
	kind := jobs.AuditEgressAllowed
	if decision.Denied != "" {
		kind = jobs.AuditEgressDenied
	}
	if others := a.audited.otherEgress[kind]; others != nil {
		count, _ := others["count"].(int64)
		others["count"] = count + decision.Count
		if bytes, ok := others["bytes"].(int64); ok {
			others["bytes"] = bytes + decision.Bytes
		}
		return
	}

	detail := map[string]any{"purpose": purpose, "destination": decision.Destination, "count": decision.Count}
	reason := decision.Denied
	if a.audited.egressEvents >= maxEgressEvents {
		detail["destination"], reason = "others", "various reasons"
		a.audited.otherEgress[kind] = detail
	}
	if kind == jobs.AuditEgressDenied {
		detail["reason"] = reason
	} else {
		detail["bytes"] = decision.Bytes
	}
	a.audited.egressEvents++
	a.auditAt(decision.First, kind, detail)
}

// Abridged shortens a long argv, and then appends the digest of all of it.
func Abridged(argv []string) []string {
	const maxBytes, itemBytes = 2048, 16
	bytesLeft := maxBytes
	for i, argument := range argv {
		if len(argument)+itemBytes > bytesLeft {
			start := strings.ToValidUTF8(argument[:min(len(argument), bytesLeft)], "")
			return append(slices.Clone(argv[:i]), start+"… "+jobs.Digest([]byte(strings.Join(argv, "\x00"))))
		}
		bytesLeft -= len(argument) + itemBytes
	}
	return slices.Clone(argv)
}

func (a *attempt) auditKill(purpose purpose, result sandbox.Result, err error) {
	var reason string
	switch {
	case err != nil, result.Limit == wire.LimitInterrupted:
		reason = "interrupted"
	case result.Limit != "":
		reason = string(result.Limit) + "_limit"
	case result.Crashed:
		reason = "sandbox_crash"
	default:
		return
	}
	a.audit(jobs.AuditKilled, map[string]any{"purpose": purpose, "reason": reason, "wall_ms": result.Wall.Milliseconds()})
}
