package repo

import (
	"cmp"
	"errors"

	"example.com/kiln/internal/shell"
	"example.com/kiln/jobs"
)

// DefaultWallSeconds is how long a repository's tests get. A job's own default suits single programs.
const DefaultWallSeconds = 600

// Tests says how to run a repository's tests, in flat fields that suit flags and MCP tools.
type Tests struct {
	// Job has the command, and any other field that goes into the job unchanged.
	Job      jobs.Job
	JUnit    string
	MustPass []string
	Allow    []string

	// Setup has shell commands, which run in bash if the image has it.
	Setup, SetupInputs, SetupAllow []string
	SetupSecrets                   map[string]string
	// SetupEnv, unless it is nil, is what set-up sees in place of the job's Env.
	SetupEnv map[string]string
}

// Resolve returns the job, which still needs its files.
func (t Tests) Resolve() (jobs.Job, error) {
	job := t.Job
	job.JUnit, job.MustPass, job.Network = t.JUnit, t.MustPass, networkOf(t.Allow)
	job.Limits.WallSeconds = cmp.Or(job.Limits.WallSeconds, DefaultWallSeconds)
	if len(t.Setup) == 0 {
		if len(t.SetupInputs)+len(t.SetupAllow)+len(t.SetupSecrets)+len(t.SetupEnv) > 0 {
			return job, errors.New("set-up has inputs, hosts, variables or secrets, but no command")
		}
		return job, nil
	}
	job.Setup = &jobs.Setup{Inputs: t.SetupInputs, Network: networkOf(t.SetupAllow), Secrets: t.SetupSecrets, Env: t.SetupEnv}
	for _, command := range t.Setup {
		job.Setup.Commands = append(job.Setup.Commands, shell.Command(command))
	}
	return job, nil
}

func networkOf(allow []string) *jobs.Network {
	if len(allow) == 0 {
		return nil
	}
	return &jobs.Network{Allow: allow}
}

// Passed says whether tests passed: by their verdict, or with no report to judge, by their exit code.
func Passed(result *jobs.Result) bool { return result.Verdict == jobs.VerdictPassed || result.Good() }
