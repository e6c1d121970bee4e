package mcp

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"example.com/kiln/client/repo"
	"example.com/kiln/jobs"
)

// machineInput is what run_tests and sandbox_open both take: a sandbox, and what is put in it.
type machineInput struct {
	Git         bool               `json:"git,omitempty" jsonschema:"send the directory's git history too"`
	Language    string             `json:"language,omitempty" jsonschema:"whose tools it has; python if left out; ipython has pandas and matplotlib, and shows you plots"`
	Image       string             `json:"image,omitempty" jsonschema:"a registered image, in place of the language's"`
	Snapshot    string             `json:"snapshot,omitempty" jsonschema:"start from what sandbox_snapshot saved"`
	Workdir     string             `json:"workdir,omitempty" jsonschema:"such as an image's /testbed; /work if left out"`
	Writable    []string           `json:"writable,omitempty" jsonschema:"directories of the image that may change; / for all"`
	User        string             `json:"user,omitempty" jsonschema:"such as root"`
	Env         map[string]string  `json:"env,omitempty"`
	Limits      map[string]float64 `json:"limits,omitempty" jsonschema:"such as memory_mb, cpus, disk_mb, pids"`
	Allow       []string           `json:"allow,omitempty" jsonschema:"the hosts that it may reach"`
	Setup       []string           `json:"setup,omitempty" jsonschema:"bash commands that install dependencies"`
	SetupInputs []string           `json:"setup_inputs,omitempty" jsonschema:"the files or globs that set-up needs, such as requirements.txt; with them it runs only once"`
	SetupAllow  []string           `json:"setup_allow,omitempty" jsonschema:"the hosts that set-up may reach"`
	SetupEnv    map[string]string  `json:"setup_env,omitempty" jsonschema:"what set-up sees in place of env; with it, even {}, a change to env does not rerun set-up"`
}

// tests returns the input as tests that have no command yet.
func (m machineInput) tests() (repo.Tests, error) {
	tests := repo.Tests{
		Job:   jobs.Job{Language: m.Language, Image: m.Image, Snapshot: m.Snapshot, Workdir: m.Workdir, Writable: m.Writable, User: m.User, Env: m.Env},
		Allow: m.Allow, Setup: m.Setup, SetupInputs: m.SetupInputs, SetupAllow: m.SetupAllow, SetupEnv: m.SetupEnv,
	}
	// A job's own decoder knows the names of the limits, and words the errors.
	limits, err := json.Marshal(m.Limits)
	if err != nil {
		return tests, err
	}
	parsed, err := jobs.Parse(fmt.Appendf(nil, `{"limits": %s}`, limits))
	tests.Job.Limits = parsed.Limits
	return tests, err
}

// hasOwnFiles says whether the sandbox may have files in its working directory that were not sent to it.
func (m machineInput) hasOwnFiles() bool {
	return m.Snapshot != "" || m.Workdir != "" && m.Workdir != jobs.DefaultWorkdir
}
