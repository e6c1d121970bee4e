package runner

import (
	_ "embed"
	"maps"
	"slices"
	"strings"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// Each shell step is a new bash that loads the state which the last one saved. So it has its own streams,
// limits and descendants like any command, and no way of ending it can leave a broken shell behind.

//go:embed shell.sh
var shellScript []byte

const (
	shellScriptFile = "kiln-shell.sh"
	// shellDriver is evaluated at the top level, so that the step's own declare and source act there too.
	shellDriver = `{ . ` + wire.SupportDir + `/` + shellScriptFile + `; } 2>/dev/null; eval "$__kiln_line"; { __kiln_end; } 2>/dev/null`
)

// settingsForShell returns the arguments that tell shell.sh which directory and variables the step sets itself.
// The job must not have been given the sandbox's variables yet.
func (h *heldSandbox) settingsForShell(step *jobs.Job) []string {
	opener := h.base.job
	var dir string
	if workdirOf(step) != workdirOf(opener) {
		dir = workdirOf(step)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(step.Env)), maps.Keys(step.Secrets))
	if h.shellSettings == nil {
		// A sandbox that starts from a snapshot may find a saved shell, which knows nothing of its variables or its proxy.
		own := environment{}.with(opener.Env, opener.Secrets)
		for name := range h.base.env {
			if _, given := own[name]; given || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return []string{dir, "=" + strings.Join(names, "=") + "="}
}

// sendToShell makes the stage run its job's shell text with the state of the shell steps before it.
func (s *stage) sendToShell(settings []string) {
	s.argv = slices.Concat([]string{"bash", "-c", shellDriver, "bash", s.job.Shell}, settings)
	s.support = append(s.support, sandbox.File{Path: shellScriptFile, Mode: 0o644, Data: shellScript})
}
