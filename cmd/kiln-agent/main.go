// Command kiln-agent is the first process of every kiln sandbox. kiln starts it; nobody else should.
package main

import (
	"os"
	"runtime"
	"slices"

	"example.com/kiln/sandbox/agent"
	"example.com/kiln/sandbox/agent/guest"
)

func main() {
	// More would only spin, at the job's expense.
	runtime.GOMAXPROCS(1)
	if err := run(os.Args[1:]); err != nil {
		_, _ = os.Stderr.WriteString("kiln-agent: " + err.Error() + "\n")
		os.Exit(1)
	}
}

func run(flags []string) error {
	if slices.Contains(flags, "-probe") {
		// A worker runs this as a job, to try an image that may have no program of its own.
		_, err := os.Stdout.WriteString("ok\n")
		return err
	}
	if slices.Contains(flags, guest.Flag) {
		return guest.Run()
	}
	return agent.Serve(agent.Stdio(), agent.Options{
		PidsInCgroup: slices.Contains(flags, "-pids-in-cgroup"),
		Mounted:      slices.Contains(flags, "-mounted"),
		Paused:       slices.Contains(flags, "-paused"),
	})
}
