// Package lategc puts off a program's first garbage collection until its heap
// has 12 MiB. deploy/gvisor/build links it into gVisor's sentry, which allocates
// less than that to start and run a short job, and would otherwise collect three times.
package lategc

import (
	"runtime"
	"runtime/debug"
)

// firstPercent scales the 4 MiB at which Go first collects. The slack in a sandbox's memory limit must cover it.
const firstPercent = 300

func init() {
	usual := debug.SetGCPercent(firstPercent)
	// A sentry's heap counts against its job's limit, so from then on it must stay tight.
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
