package runner

import (
	_ "embed"
	"fmt"
	"path"
	"strconv"
	"strings"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

//go:embed nodelimits.cjs
var nodeLimitsScript string

// nodeLimitsFile is the script's name in wire.SupportDir.
const nodeLimitsFile = "node-limits.cjs"

// limitNode makes any Node that the stage starts size itself by the sandbox's limits. Node has no variable for
// its memory or its cores, so it is given a script to preload. A command may start Node on any image, but
// a plain job's code gets the script only if its language sets NODE_OPTIONS.
func (s *stage) limitNode(job *jobs.Job, languageEnv map[string]string) {
	_, isStep := s.sandboxes.(*heldSandbox)
	_, isNode := languageEnv["NODE_OPTIONS"]
	if job.Code != nil && !isNode && !isStep {
		return
	}
	options := "--require=" + path.Join(wire.SupportDir, nodeLimitsFile)
	// A set-up's variables are part of its key in the cache, which should outlast a change of memory_mb.
	if !isNode && s.purpose != purposeSetup {
		options += fmt.Sprintf(" --max-old-space-size=%d", max(16, (s.spec.MemoryBytes>>20)*80/100-40))
	}
	// The options of the image or the language come last, so they win.
	s.env["NODE_OPTIONS"] = strings.TrimSpace(options + " " + s.env["NODE_OPTIONS"])
	if isStep {
		return // The sandbox has the script, and a background process may be reading it.
	}
	script := strings.NewReplacer(
		"MEMORY_BYTES", strconv.FormatInt(s.spec.MemoryBytes, 10), "CPU_COUNT", strconv.Itoa(wholeCPUs(s.spec)),
	).Replace(nodeLimitsScript)
	s.support = append(s.support, sandbox.File{Path: nodeLimitsFile, Mode: 0o644, Data: []byte(script)})
}
