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

// settingsForShell returns the arguments of shell.sh that follow the step's text.
// The job must not have been given the sandbox's variables yet.
func (h *heldSandbox) settingsForShell(step *jobs.Job) []string {
	opener := h.base.job
	var dir string
	if workdirOf(step) != workdirOf(opener) {
		dir = workdirOf(step)
	}
	// A sandbox that starts from a snapshot may find a saved shell, which knows nothing of its variables or its proxy.
	own := environment{}.with(opener.Env, opener.Secrets)
	for name, value := range h.base.env {
		if strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			own[name] = value
		}
	}
	return []string{dir, shellNames(step.Env, step.Secrets), h.id, shellNames(own), shellNames(opener.Secrets, step.Secrets)}
}

// shellNames lists the names of variables for shell.sh, each between two "=".
func shellNames(variables ...map[string]string) string {
	return "=" + strings.Join(slices.Sorted(maps.Keys(environment{}.with(variables...))), "=") + "="
}

// sendToShell makes the stage run its job's shell text with the state of the shell steps before it.
func (s *stage) sendToShell(settings []string) {
	s.argv = slices.Concat([]string{"bash", "-c", shellDriver, "bash", s.job.Shell}, settings)
	s.support = append(s.support, sandbox.File{Path: shellScriptFile, Mode: 0o644, Data: shellScript})
}
