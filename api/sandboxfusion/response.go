package sandboxfusion

import (
	"cmp"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/kiln/jobs"
)

type response struct {
	Status          string            `json:"status"`
	Message         string            `json:"message"`
	CompileResult   *stage            `json:"compile_result"`
	RunResult       *stage            `json:"run_result"`
	ExecutorPodName *string           `json:"executor_pod_name"`
	Files           map[string][]byte `json:"files"`
}

type stage struct {
	Status        string  `json:"status"`
	ExecutionTime float64 `json:"execution_time"`
	ReturnCode    *int    `json:"return_code"`
	Stdout        string  `json:"stdout"`
	Stderr        string  `json:"stderr"`
}

const (
	stageFinished = "Finished"
	stageTimedOut = "TimeLimitExceeded"
)

func sandboxError(message string) response { return response{Status: "SandboxError", Message: message} }

// newResponse translates a result that has an outcome of its own.
func newResponse(result jobs.Result, compiled bool) response {
	r := response{Status: "Failed", ExecutorPodName: &result.Worker, Files: map[string][]byte{}}
	if result.Good() {
		r.Status = "Success"
	}
	compile := &stage{Status: stageFinished, ExecutionTime: seconds(result.Usage.CompileMS), ReturnCode: new(0), Stderr: result.CompileOutput}
	switch result.Status {
	case jobs.StatusCompileTimeout:
		compile.Status, compile.ReturnCode = stageTimedOut, nil
	case jobs.StatusCompileError:
		compile.ReturnCode, compile.Stderr = new(1), cmp.Or(compile.Stderr, result.Message)
	default:
		r.RunResult = runStage(result.Execution)
	}
	if compiled {
		r.CompileResult = compile
	} else if r.RunResult == nil {
		// To this client, building the language is part of running it.
		r.RunResult = compile
	}
	return r
}

func runStage(run jobs.Execution) *stage {
	s := &stage{Status: stageFinished, ExecutionTime: seconds(run.Usage.WallMS), ReturnCode: run.ExitCode, Stdout: run.Stdout, Stderr: run.Stderr}
	switch {
	case run.Good():
	case run.Status == jobs.StatusTimeout:
		s.Status, s.ReturnCode = stageTimedOut, nil
	case run.Status == jobs.StatusRuntimeError && run.Signal != "":
		s.ReturnCode = new(-int(cmp.Or(unix.SignalNum(run.Signal), syscall.SIGKILL)))
	case run.Status != jobs.StatusRuntimeError:
		// The protocol has no word for the other limits, so the program reads as killed.
		s.ReturnCode, s.Stderr = new(-int(syscall.SIGKILL)), s.Stderr+run.Message+"\n"
	}
	return s
}

func seconds(milliseconds int64) float64 { return float64(milliseconds) / 1000 }
