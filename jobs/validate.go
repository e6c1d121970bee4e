package jobs

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Rules holds what the operator allows one tenant: the languages, the maximum limits and the weakest isolation.
type Rules struct {
	Languages *Languages
	// Maximums takes DefaultMaximums for its zero fields.
	Maximums Limits
	Floor    Isolation
}

// DefaultImage is the image of a command that names neither a language nor an image.
const DefaultImage = "base"

// Bounds on the parts of a job that are not contents.
const (
	maxNameBytes     = 1024
	maxMetadataBytes = 64 << 10
	maxURLBytes      = 2048
	maxGPUs          = 16
	// Linux executes nothing with a longer argument or variable.
	maxArgumentBytes = 128<<10 - 1
	maxArgvBytes     = 256 << 10
)

// Resolve checks job and returns it as a worker needs it: with the language's
// own name, its image, its isolation and every limit that applies. The error is a *FieldError.
// Cases in a blob are checked apart, by CheckCases.
func (r Rules) Resolve(job Job) (Job, error) {
	for _, check := range []func(*Job) error{r.resolveProgram, checkLabels, checkUser, checkInputs, checkPaths, r.checkSourceNames, r.checkJudging, checkSetup, r.resolvePlacement} {
		if err := check(&job); err != nil {
			return Job{}, err
		}
	}
	return job, nil
}

func (r Rules) resolveProgram(job *Job) error {
	switch {
	case job.IdleSeconds != 0:
		return fieldError("idle_seconds", "applies only to a held sandbox; open one with POST /v1/sandboxes")
	case job.File != nil:
		return fieldError("file", "applies only to a step of a held sandbox; a job has files and collect")
	case job.Shell != "":
		return fieldError("shell", `applies only to a step of a held sandbox; a job has "command": ["bash", "-c", "…"]`)
	case job.Code == nil && job.Command == nil:
		return fieldError("code", "is missing; give language and code, or command")
	case job.Code != nil && job.Command != nil:
		return fieldError("command", "cannot go with code; give one, and put other sources in files")
	case job.Code != nil && job.Language == "":
		return fieldError("language", "is missing; code needs one of %s", strings.Join(r.Languages.names(), ", "))
	case job.Command != nil && job.Tests != nil:
		return fieldError("tests", "needs code, not command; to judge a command's tests, use junit")
	case job.Command != nil && job.EntryPoint != "":
		return fieldError("entry_point", "needs code, not command")
	case job.Command != nil:
		if err := checkCommand("command", job.Command); err != nil {
			return err
		}
	}
	if job.Language == "" {
		job.Image = cmp.Or(job.Image, DefaultImage)
		return nil
	}
	language, err := r.Languages.Find(job.Language)
	switch {
	case err != nil:
		return err
	case job.Tests != nil && language.Tests == nil:
		return fieldError("tests", "cannot be used with %s; use cases or expected_stdout", language.Name)
	case job.EntryPoint != "" && language.EntryPoint == nil:
		return fieldError("entry_point", "cannot be used with %s; use cases with stdin", language.Name)
	case job.Code != nil && language.Kernel != nil:
		for _, input := range []struct {
			field string
			given bool
		}{{"stdin", job.Stdin != nil && (len(job.Stdin.Data) > 0 || job.Stdin.Blob != "")}, {"args", len(job.Args) > 0}, {"cases", job.Cases != nil}} {
			if input.given {
				return fieldError(input.field, "cannot be used with %s, whose code runs in a kernel; pass inputs in files or env", language.Name)
			}
		}
	}
	job.Language, job.Image = language.Name, cmp.Or(job.Image, language.Image)
	return nil
}

// checkSourceNames refuses a file that the code would replace.
func (r Rules) checkSourceNames(job *Job) error {
	if job.Code == nil {
		return nil
	}
	for name := range r.Languages.byName[job.Language].RecipeFor(job).Sources {
		if _, taken := job.Files[name]; taken {
			return fieldError(member("files", name), "is where code goes; rename the file, or use command in place of code")
		}
	}
	return nil
}

func checkLabels(job *Job) error {
	if err := CheckName("name", job.Name); err != nil {
		return err
	}
	switch {
	case job.Metadata != nil && jsontext.Value(job.Metadata).Kind() != '{':
		return fieldError("metadata", "must be an object")
	case len(job.Metadata) > maxMetadataBytes:
		return fieldError("metadata", "%v", errLongMetadata)
	case len(job.Metadata) > 2*MaxDepth:
		if err := checkBounds(job.Metadata, nil); err != nil {
			return Within("metadata", err)
		}
	}
	return job.Webhook.Check()
}

// CheckName checks the label of a job, a case or a batch.
func CheckName(field, name string) error {
	if len(name) > maxNameBytes {
		return fieldError(field, "is longer than the maximum of %d bytes", maxNameBytes)
	}
	return nil
}

// Check checks the form of the webhook's URL. A nil webhook is valid.
func (w *Webhook) Check() error {
	if w == nil {
		return nil
	}
	target, err := url.Parse(w.URL[:min(len(w.URL), maxURLBytes)])
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" || len(w.URL) > maxURLBytes {
		return fieldError("webhook.url", "must be an http or https URL of at most %d bytes", maxURLBytes)
	}
	return nil
}

func checkInputs(job *Job) error {
	if err := checkArgv("args", job.Args); err != nil {
		return err
	}
	if err := checkEnv("env", job.Env); err != nil {
		return err
	}
	return checkEnv("secrets", job.Secrets)
}

func checkCommand(field string, argv []string) error {
	if len(argv) == 0 || argv[0] == "" {
		return fieldError(field, `must start with a program, as in ["bash", "-c", "…"]`)
	}
	return checkArgv(field, argv)
}

func checkArgv(field string, argv []string) error {
	total := 0
	for i, argument := range argv {
		if err := checkArgument(argument); err != nil {
			return Within(element(field, i), err)
		}
		total += len(argument) + 1
	}
	return checkArgvTotal(field, total)
}

func checkEnv(field string, env map[string]string) error {
	total := 0
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if name == "" || strings.Contains(name, "=") {
			return fieldError(member(field, name), `a variable's name cannot be empty or hold "="`)
		}
		if err := checkArgument(name + "=" + env[name]); err != nil {
			return Within(member(field, name), err)
		}
		total += len(name) + len(env[name]) + 2
	}
	return checkArgvTotal(field, total)
}

func checkArgument(argument string) error {
	switch {
	case strings.Contains(argument, "\x00"):
		return fieldError("", "cannot hold a NUL character; pass such bytes in stdin or files")
	case len(argument) > maxArgumentBytes:
		return fieldError("", "is longer than the maximum of %d bytes; pass it in stdin or files", maxArgumentBytes)
	}
	return nil
}

func checkArgvTotal(field string, total int) error {
	if total > maxArgvBytes {
		return fieldError(field, "is longer than the maximum of %d bytes in all; pass it in stdin or files", maxArgvBytes)
	}
	return nil
}

func checkSetup(job *Job) error {
	setup := job.Setup
	if setup == nil {
		return nil
	}
	if len(setup.Commands) == 0 {
		return fieldError("setup.commands", "is missing; give a list of argv lists")
	}
	for i, command := range setup.Commands {
		if err := checkCommand(element("setup.commands", i), command); err != nil {
			return err
		}
	}
	if err := checkGlobs("setup.inputs", setup.Inputs); err != nil {
		return err
	}
	if err := checkEnv("setup.env", setup.Env); err != nil {
		return err
	}
	return checkEnv("setup.secrets", setup.Secrets)
}

func (r Rules) resolvePlacement(job *Job) (err error) {
	if err := oneOf("isolation", job.Isolation, Isolations...); err != nil {
		return err
	}
	if err := oneOf("priority", job.Priority, PriorityLow, PriorityNormal, PriorityHigh); err != nil {
		return err
	}
	if !job.Isolation.Meets(r.Floor) {
		job.Isolation = r.Floor
	}
	if err := raiseIsolation(job); err != nil {
		return err
	}
	if err := CheckImage(job.Image); err != nil {
		return err
	}
	switch {
	case job.GPUs < 0 || job.GPUs > maxGPUs:
		return fieldError("gpus", "must be between 0 and %d", maxGPUs)
	case job.GPUs > 0 && job.Isolation.Meets(IsolationGVisor):
		return fieldError("gpus", "only the docker backend has GPUs, and this job's isolation is at least %s", job.Isolation)
	}
	job.Limits, err = job.Limits.Resolve(r.Maximums)
	if job.Setup == nil && (job.Code == nil || r.Languages.byName[job.Language].RecipeFor(job).Compile == nil) {
		job.Limits.CompileMemoryMB = 0 // Nothing is compiled, so no worker need reserve memory for that.
	}
	return err
}

// oneOf checks an enumeration, whose empty value is its default.
func oneOf[T ~string](field string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fieldError(field, "is %s; it must be one of %s", quote(string(value)), strings.Trim(fmt.Sprintf("%q", allowed), "[]"))
}
