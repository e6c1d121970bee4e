package judge0

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// options is the part of a submission that is kept in its job's metadata, under Judge0's names.
type options struct {
	LanguageID number `json:"language_id"`

	CPUTimeLimit  number `json:"cpu_time_limit"`
	CPUExtraTime  number `json:"cpu_extra_time"`
	WallTimeLimit number `json:"wall_time_limit"`
	MemoryLimit   number `json:"memory_limit"`
	StackLimit    number `json:"stack_limit"`
	MaxProcesses  number `json:"max_processes_and_or_threads"`
	MaxFileSize   number `json:"max_file_size"`
	NumberOfRuns  number `json:"number_of_runs"`

	CompilerOptions      text   `json:"compiler_options,omitzero"`
	CommandLineArguments text   `json:"command_line_arguments,omitzero"`
	CallbackURL          string `json:"callback_url,omitzero"`
}

// defaults are Judge0's. Sizes are in KB.
var defaults = options{
	CPUTimeLimit: 5, CPUExtraTime: 1, WallTimeLimit: 10,
	MemoryLimit: 128_000, StackLimit: 64_000, MaxProcesses: 60, MaxFileSize: 1024, NumberOfRuns: 1,
}

const (
	maxExtraSeconds   = 5
	minMemoryKB       = 16 << 10
	maxArgumentsBytes = 512
	maxURLBytes       = 2048
)

// unsupported holds the options that kiln cannot honour. Each is refused if it is set.
type unsupported struct {
	RedirectStderr   flag `json:"redirect_stderr_to_stdout"`
	EnableNetwork    flag `json:"enable_network"`
	PerProcessTime   flag `json:"enable_per_process_and_thread_time_limit"`
	PerProcessMemory flag `json:"enable_per_process_and_thread_memory_limit"`
}

func (u unsupported) check(faults faults) {
	faults.addIf(bool(u.RedirectStderr), "redirect_stderr_to_stdout", "is not supported; read both streams")
	faults.addIf(bool(u.EnableNetwork), "enable_network", "is not supported; kiln's own API takes a list of hosts")
	faults.addIf(bool(u.PerProcessTime), "enable_per_process_and_thread_time_limit", "is not supported; limits cover all processes")
	faults.addIf(bool(u.PerProcessMemory), "enable_per_process_and_thread_memory_limit", "is not supported; limits cover all processes")
}

// limits translates the options into a job's limits. Admission checks them against the maximums.
func (o options) limits(faults faults) jobs.Limits {
	whole := func(n number) jobs.Count { return jobs.Count(math.Ceil(float64(min(n, 1<<50)))) }
	limits := jobs.Limits{
		CPUSeconds: jobs.Amount(o.CPUTimeLimit), WallSeconds: jobs.Amount(o.WallTimeLimit),
		MemoryMB: whole(o.MemoryLimit / 1024), Pids: whole(o.MaxProcesses), OutputBytes: whole(o.MaxFileSize * 1024),
	}
	faults.addIf(o.CPUTimeLimit < 0, "cpu_time_limit", "must be greater than or equal to 0")
	// Extra time changes no status: it only lets a program that is over its limit run on.
	faults.addIf(o.CPUExtraTime < 0 || o.CPUExtraTime > maxExtraSeconds, "cpu_extra_time", fmt.Sprintf("must be from 0 to %d", maxExtraSeconds))
	faults.addIf(o.WallTimeLimit <= 0, "wall_time_limit", "must be greater than 0")
	faults.addIf(o.MemoryLimit < minMemoryKB, "memory_limit", fmt.Sprintf("must be greater than or equal to %d", minMemoryKB))
	faults.addIf(o.MaxProcesses < 1, "max_processes_and_or_threads", "must be greater than 0")
	faults.addIf(o.MaxFileSize < 1, "max_file_size", "must be greater than 0")
	faults.addIf(o.NumberOfRuns != 1, "number_of_runs", "must be 1; submit again for another run")

	stack := stackKB(limits.MemoryMB)
	faults.addIf(o.StackLimit < min(stack, defaults.StackLimit) || o.StackLimit > max(stack, defaults.StackLimit), "stack_limit",
		fmt.Sprintf("cannot be set apart from memory_limit, which gives this submission %.0f KB of stack", stack))
	return limits
}

func stackKB(memoryMB jobs.Count) number {
	return number(sandbox.Spec{MemoryBytes: memoryMB.Bytes()}.StackBytes() >> 10)
}

// flagVariables names the variable that gives each language's compiler more flags.
var flagVariables = map[string]string{"c": "CFLAGS", "cpp": "CXXFLAGS", "go": "GOFLAGS", "java": "JAVACFLAGS", "rust": "RUSTFLAGS"}

func (o options) env(l language, faults faults) map[string]string {
	faults.addIf(len(o.CompilerOptions) > maxArgumentsBytes, "compiler_options", errTooLong.Error())
	if strings.TrimSpace(string(o.CompilerOptions)) == "" {
		return nil
	}
	variable, compiled := flagVariables[l.kiln]
	faults.addIf(!compiled, "compiler_options", "can be set only for C, C++, Go, Java and Rust")
	return map[string]string{variable: string(o.CompilerOptions)}
}

var errTooLong = fmt.Errorf("is too long (maximum is %d characters)", maxArgumentsBytes)

// splitArguments splits at spaces and honours quotes, as a shell does. Nothing is expanded.
func splitArguments(line string) ([]string, error) {
	if len(line) > maxArgumentsBytes {
		return nil, errTooLong
	}
	var arguments []string
	var word strings.Builder
	var quote rune
	inWord, escaped := false, false
	for _, r := range line + " " {
		switch {
		case escaped:
			escaped = false
			word.WriteRune(r)
		case r == '\\' && quote != '\'':
			inWord, escaped = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			inWord, quote = true, r
		case quote != 0 || !unicode.IsSpace(r):
			inWord = true
			word.WriteRune(r)
		case inWord:
			arguments, inWord = append(arguments, word.String()), false
			word.Reset()
		}
	}
	if inWord {
		return nil, errors.New("ends inside a quote or after a backslash")
	}
	return arguments, nil
}
