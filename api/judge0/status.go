package judge0

import (
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/kiln/jobs"
)

type statusID int

const (
	inQueue statusID = iota + 1
	processing
	accepted
	wrongAnswer
	timeLimitExceeded
	compilationError
	errorSIGSEGV
	errorSIGXFSZ
	errorSIGFPE
	errorSIGABRT
	errorNonZeroExit
	errorOther
	internalError
)

type status struct {
	ID          statusID `json:"id"`
	Description string   `json:"description"`
}

// statuses is in order of id. Clients match the descriptions.
var statuses = func() (all []status) {
	for i, description := range []string{
		"In Queue", "Processing", "Accepted", "Wrong Answer", "Time Limit Exceeded", "Compilation Error",
		"Runtime Error (SIGSEGV)", "Runtime Error (SIGXFSZ)", "Runtime Error (SIGFPE)", "Runtime Error (SIGABRT)",
		"Runtime Error (NZEC)", "Runtime Error (Other)", "Internal Error", "Exec Format Error",
	} {
		all = append(all, status{statusID(i + 1), description})
	}
	return all
}()

var signalStatuses = map[syscall.Signal]statusID{
	syscall.SIGSEGV: errorSIGSEGV, syscall.SIGXFSZ: errorSIGXFSZ, syscall.SIGFPE: errorSIGFPE, syscall.SIGABRT: errorSIGABRT,
}

// outcome is how a job ended, in Judge0's terms.
type outcome struct {
	status           statusID
	message          string
	exitCode, signal *int
	// ran says whether the program ran, and so has a time and a peak of memory.
	ran bool
}

func outcomeOf(result jobs.Result) outcome {
	switch result.State {
	case jobs.StateQueued:
		return outcome{status: inQueue}
	case jobs.StateRunning:
		return outcome{status: processing}
	default:
	}
	o := outcome{status: errorOther, message: result.Message, exitCode: result.ExitCode, ran: true}
	switch result.Status {
	case jobs.StatusOK:
		o.status, o.message = accepted, ""
		if result.Verdict == jobs.VerdictFailed {
			o.status = wrongAnswer
		}
	case jobs.StatusTimeout:
		o.status, o.message, o.exitCode = timeLimitExceeded, "Time limit exceeded", nil
	case jobs.StatusCompileError, jobs.StatusCompileTimeout:
		return outcome{status: compilationError}
	case jobs.StatusMemoryLimit:
		// Judge0 has no status for it, and its users look for this code.
		o.status, o.exitCode = errorNonZeroExit, new(128+int(syscall.SIGKILL))
	case jobs.StatusOutputLimit:
		o.status, o.exitCode, o.signal = errorSIGXFSZ, nil, new(int(syscall.SIGXFSZ))
	case jobs.StatusRuntimeError:
		signal := unix.SignalNum(result.Signal)
		if status, named := signalStatuses[signal]; named {
			o.status = status
		}
		if signal != 0 {
			o.signal = new(int(signal))
		} else if result.ExitCode != nil {
			o.status, o.message = errorNonZeroExit, "Exited with error status "+strconv.Itoa(*result.ExitCode)
		}
	case jobs.StatusInfraError, jobs.StatusCancelled:
		return outcome{status: internalError, message: result.Message}
	default:
	}
	if o.exitCode == nil {
		o.exitCode = new(0) // Judge0 says so of a program that was stopped, too.
	}
	return o
}
