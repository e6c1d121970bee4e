package runner

import (
	"bytes"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/worker/judge"
)

// A language whose definition has a "kernel" command runs its code in a Jupyter kernel.

const (
	maxDisplays     = 1000
	maxDisplayForms = 32
)

// planKernel lets the stage's sandbox come from a boot snapshot in which the kernel has started already.
// That snapshot is shared by all tenants, so the kernel gets nothing of the job's until its first code.
func (s *stage) planKernel(job *jobs.Job, language *jobs.Language) {
	s.inKernel = language.Kernel != nil && job.Code != nil
	// Earlier work may have changed the packages that the kernel imports, and a process reads some variables only at its start.
	cold := s.hasEarlierWork() || setsAny([]string{"PYTHON", "LD_", "LC_", "LANG", "TZ"}, job.Env, job.Secrets, sandbox.Image{})
	if language.Kernel != nil && (s.inKernel || job.Held()) && !cold {
		s.spec.Preload = &sandbox.Preload{User: s.user, Argv: language.Kernel, Env: baseEnvironment(s.spec).list()}
	}
}

// keepDisplays adds the displays in a kernel's reply to the outcome. One that is malformed, cannot be masked or is past a limit is left out.
func (a *attempt) keepDisplays(reply []byte) {
	outcome := &a.run.Outcome
	for line := range bytes.Lines(reply) {
		if !bytes.HasPrefix(line, []byte("{")) {
			continue
		}
		var display jobs.Display
		ok := len(outcome.Displays) < maxDisplays && json.Unmarshal(line, new(struct{})) == nil && judge.TooDeep(line) == ""
		ok = ok && json.Unmarshal(a.secrets.set.ApplyToJSON(line, int(a.job.Limits.OutputBytes)), &display) == nil
		if !ok || len(display.Data) > maxDisplayForms {
			outcome.Truncated = true
			continue
		}
		outcome.Displays = append(outcome.Displays, display)
	}
}
