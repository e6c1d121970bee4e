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

// ending is how a job ended, in Judge0's terms.
type ending struct {
	status           statusID
	message          string
	exitCode, signal *int
	// ran says whether there is a time and a peak of memory to tell.
	ran bool
}

func endingOf(result jobs.Result) ending {
	switch result.State {
	case jobs.StateQueued:
		return ending{status: inQueue}
	case jobs.StateRunning:
		return ending{status: processing}
	default:
	}
	end := ending{status: errorOther, message: result.Message, exitCode: result.ExitCode, ran: true}
	switch result.Status {
	case jobs.StatusOK:
		if end.status, end.message = accepted, ""; result.Verdict == jobs.VerdictFailed {
			end.status = wrongAnswer
		}
	case jobs.StatusTimeout:
		end.status, end.message, end.exitCode = timeLimitExceeded, "Time limit exceeded", nil
	case jobs.StatusCompileError, jobs.StatusCompileTimeout:
		return ending{status: compilationError}
	case jobs.StatusMemoryLimit:
		// Judge0 has no status for it, and its users look for this code.
		end.status, end.exitCode = errorNonZeroExit, new(128+int(syscall.SIGKILL))
	case jobs.StatusOutputLimit:
		end.status, end.exitCode, end.signal = errorSIGXFSZ, nil, new(int(syscall.SIGXFSZ))
	case jobs.StatusRuntimeError:
		signal := unix.SignalNum(result.Signal)
		if status, named := signalStatuses[signal]; named {
			end.status = status
		}
		if signal != 0 {
			end.signal = new(int(signal))
		} else if result.ExitCode != nil {
			end.status, end.message = errorNonZeroExit, "Exited with error status "+strconv.Itoa(*result.ExitCode)
		}
	case jobs.StatusInfraError, jobs.StatusCancelled:
		return ending{status: internalError, message: result.Message}
	default:
	}
	if end.exitCode == nil {
		end.exitCode = new(0) // Judge0 says so of a program that was stopped, too.
	}
	return end
}
