package runner

import (
	"slices"
	"strings"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

func (a *attempt) audit(kind jobs.AuditKind, detail map[string]any) {
	a.run.Events = append(a.run.Events, jobs.AuditEvent{Time: time.Now(), Kind: kind, Detail: detail})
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
	if spec.GPUs > 0 {
		detail["gpus"] = spec.GPUs
	}
	a.audit(jobs.AuditSandbox, detail)
}

// auditCommand records a command. The runs of one command for many cases share an event.
func (a *attempt) auditCommand(purpose purpose, command sandbox.Command) {
	argv := abridged(command.Argv)
	for _, event := range slices.Backward(a.run.Events) {
		if event.Kind != jobs.AuditCommand {
			break
		}
		if event.Detail["purpose"] != purpose {
			continue
		}
		runs, _ := event.Detail["runs"].(int)
		if last, _ := event.Detail["argv"].([]string); slices.Equal(last, argv) {
			event.Detail["runs"] = runs + 1
			return
		}
		break
	}
	a.audit(jobs.AuditCommand, map[string]any{
		"purpose": purpose, "argv": argv, "dir": command.Dir, "runs": 1,
		"wall_seconds": command.Wall.Seconds(), "cpu_seconds": command.CPU.Seconds(), "output_bytes": command.OutputBytes,
	})
}

// abridged cuts a long argv, adding the digest of the whole.
func abridged(argv []string) []string {
	const maxBytes, itemBytes = 2048, 16
	room := maxBytes
	for i, argument := range argv {
		if len(argument)+itemBytes > room {
			start := strings.ToValidUTF8(argument[:min(len(argument), room)], "")
			return append(slices.Clone(argv[:i]), start+"… "+jobs.Digest([]byte(strings.Join(argv, "\x00"))))
		}
		room -= len(argument) + itemBytes
	}
	return slices.Clone(argv)
}

func (a *attempt) auditKill(purpose purpose, result sandbox.Result, err error) {
	var reason string
	switch {
	case err != nil:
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
