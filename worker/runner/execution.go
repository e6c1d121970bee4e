package runner

import (
	"cmp"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// exitNotFound is what a shell exits with when it cannot run a command.
const exitNotFound = 127

// describe converts a command's result to a jobs.Execution that has no verdict yet.
func describe(result sandbox.Result, limits jobs.Limits) jobs.Execution {
	execution := jobs.Execution{
		Truncated: result.Truncated,
		Usage: jobs.Usage{
			WallMS: result.Wall.Milliseconds(), CPUMS: result.CPU.Milliseconds(), PeakMemoryBytes: result.PeakMemoryBytes,
		},
	}
	execution.SetOutput(result.Stdout, result.Stderr)
	switch {
	case result.StartError != "":
		execution.ExitCode = new(exitNotFound)
		execution.Stderr = result.StartError + "\n"
	case result.Crashed:
	case result.Signal != 0:
		execution.Signal = cmp.Or(unix.SignalName(result.Signal), "SIG"+strconv.Itoa(int(result.Signal)))
	default:
		execution.ExitCode = new(result.Code)
	}
	execution.Status, execution.Message = statusOf(result, execution.Signal, limits)
	return execution
}

func statusOf(result sandbox.Result, signal string, limits jobs.Limits) (jobs.Status, string) {
	switch {
	case result.Limit == wire.LimitWall:
		return jobs.StatusTimeout, fmt.Sprintf("The program ran for more than %g s (limits.wall_seconds).", limits.WallSeconds)
	case result.Limit == wire.LimitCPU:
		return jobs.StatusTimeout, fmt.Sprintf("The program used more than %g s of CPU time (limits.cpu_seconds).", limits.CPUSeconds)
	case result.Limit == wire.LimitMemory:
		return jobs.StatusMemoryLimit, fmt.Sprintf("The program used more than %d MB of memory (limits.memory_mb).", limits.MemoryMB)
	case result.Limit == wire.LimitOutput:
		return jobs.StatusOutputLimit, fmt.Sprintf("The program wrote more than %d bytes to one stream (limits.output_bytes).", limits.OutputBytes)
	case result.Crashed:
		return jobs.StatusSandboxCrash, "The sandbox died while the program was running."
	case result.StartError != "":
		return jobs.StatusRuntimeError, "The program could not be started: " + result.StartError + "."
	case signal != "":
		return jobs.StatusRuntimeError, "The program was ended by " + signal + "."
	case result.Code != 0:
		return jobs.StatusRuntimeError, fmt.Sprintf("The program exited with code %d.", result.Code)
	default:
		return jobs.StatusOK, ""
	}
}
