package runner

import (
	"slices"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// Paths in a checker's sandbox.
const (
	inputPath    = wire.TempDir + "/input"
	expectedPath = wire.TempDir + "/expected"
	actualPath   = wire.TempDir + "/actual"
	// feedbackDir ends in a slash, since some validators add a name straight to it.
	feedbackDir = wire.TempDir + "/feedback/"
)

// protocol is how a contest system calls a checker or an interactor, and reads its answer.
type protocol struct {
	checkerArgs, interactorArgs []string
	// actualOnStdin says that a checker reads the job's output there.
	actualOnStdin bool
	accept        int
	reject        []int
	// messageFile, if set, is where the program explains itself.
	messageFile string
}

var protocols = map[jobs.Protocol]protocol{
	jobs.ProtocolKiln: {
		checkerArgs: []string{inputPath, expectedPath, actualPath}, interactorArgs: []string{inputPath, expectedPath},
		reject: []int{1},
	},
	jobs.ProtocolTestlib: {
		// An interactor writes to actualPath, for the checker to read.
		checkerArgs: []string{inputPath, actualPath, expectedPath}, interactorArgs: []string{inputPath, actualPath, expectedPath},
		// A wrong answer, a wrong format, output that is left over, some of the points, and an early end.
		reject: []int{1, 2, 4, 7, 8},
	},
	jobs.ProtocolKattis: {
		checkerArgs: []string{inputPath, expectedPath, feedbackDir}, interactorArgs: []string{inputPath, expectedPath, feedbackDir},
		actualOnStdin: true, accept: 42, reject: []int{43}, messageFile: feedbackDir + "judgemessage.txt",
	},
}

func exited(result sandbox.Result) bool {
	return result.StartError == "" && result.Limit == "" && !result.Crashed && result.Signal == 0
}

func (p protocol) accepts(result sandbox.Result) bool {
	return exited(result) && result.Code == p.accept
}

// rejects includes an exit with 1, which many runtimes also make for an uncaught error.
func (p protocol) rejects(result sandbox.Result) bool {
	return exited(result) && slices.Contains(p.reject, result.Code)
}
