package jobs

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Rules is what the operator allows one tenant.
type Rules struct {
	Languages *Languages
	// Maximums takes DefaultMaximums for its zero fields.
	Maximums Limits
	Floor    Isolation
}

// DefaultImage serves a command that names neither a language nor an image.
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
	for _, check := range []func(*Job) error{r.resolveProgram, checkLabels, checkInputs, checkPaths, r.checkSourceNames, r.checkJudging, checkSetup, r.resolvePlacement} {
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
	return cmp.Or(checkArgv("args", job.Args), checkEnv("env", job.Env), checkEnv("secrets", job.Secrets))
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

var entryPointPattern = regexp.MustCompile(`^[\pL_$][\pL\pN_$]*(\.[\pL_$][\pL\pN_$]*)*$`)

func (r Rules) checkJudging(job *Job) error {
	switch {
	case job.Tolerance != nil && (!(*job.Tolerance >= 0) || math.IsInf(*job.Tolerance, 0)):
		return fieldError("tolerance", "must be 0 or more")
	case job.Tolerance != nil && job.Compare != "" && job.Compare != CompareTokens:
		return fieldError("tolerance", `compares tokens, so it cannot go with compare %s; leave one out`, quote(string(job.Compare)))
	case job.MustPass != nil && job.JUnit == "":
		return fieldError("must_pass", "needs junit, the glob of the reports to find those tests in")
	case job.MustPass != nil && len(job.MustPass) == 0:
		return fieldError("must_pass", "is empty, so anything would pass; name a test or leave it out")
	case len(job.EntryPoint) > maxNameBytes:
		return CheckName("entry_point", job.EntryPoint)
	case job.EntryPoint != "" && !entryPointPattern.MatchString(job.EntryPoint):
		return fieldError("entry_point", "must name a function, such as solve or Solution.twoSum")
	case job.EntryPoint != "" && job.Cases == nil:
		return fieldError("entry_point", "needs cases, each with call and expected")
	}
	if job.Checker != nil {
		language, err := r.Languages.Find(job.Checker.Language)
		if err != nil {
			return Within("checker", err)
		}
		if len(job.Checker.Code.Data) == 0 && job.Checker.Code.Blob == "" {
			return fieldError("checker.code", "is missing")
		}
		job.Checker = &Checker{Language: language.Name, Code: job.Checker.Code}
	}
	return cmp.Or(
		oneOf("compare", job.Compare, CompareLines, CompareExact, CompareTokens, CompareDecimalLines),
		oneOf("output", job.Output, OutputAll, OutputFailed, OutputNone),
		checkCaseList(job),
	)
}

func checkCaseList(job *Job) error {
	switch {
	case job.Cases == nil:
		return nil
	case job.Tests != nil:
		return fieldError("cases", "cannot go with tests; use one or the other")
	case job.JUnit != "":
		return fieldError("cases", "cannot go with junit; use one or the other")
	case job.ExpectedStdout != nil:
		return fieldError("expected_stdout", "cannot go with cases; give it in each case")
	case job.Cases.Blob != "":
		return nil
	}
	return job.CheckCases(job.Cases.List)
}

// CheckCases checks that cases suit the job.
func (j *Job) CheckCases(cases []Case) error {
	switch {
	case len(cases) == 0:
		return fieldError("cases", "is empty, so anything would pass; give a case or leave it out")
	case len(cases) > MaxCases:
		return errTooManyCases()
	}
	for i, c := range cases {
		if err := j.checkCase(c); err != nil {
			return Within(element("cases", i), err)
		}
	}
	return nil
}

func (j *Job) checkCase(c Case) error {
	switch {
	case j.EntryPoint == "" && (c.Call != nil || c.Expected != nil && string(c.Expected) != "null"):
		return fieldError("", "call and expected need the job's entry_point; without one, use stdin and expected_stdout")
	case j.EntryPoint != "" && c.Call == nil:
		return fieldError("call", "is missing; give the entry point's arguments as a list")
	case j.EntryPoint != "" && (c.Stdin != nil || c.Args != nil):
		return fieldError("", "stdin and args cannot go with entry_point; use call")
	}
	return cmp.Or(CheckName("name", c.Name), checkArgv("args", c.Args))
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
	return cmp.Or(checkGlobs("setup.inputs", setup.Inputs), checkEnv("setup.secrets", setup.Secrets))
}

var imageNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,127}$`)

// IsImageName says whether name can be the name of an image.
func IsImageName(name string) bool { return imageNamePattern.MatchString(name) }

func (r Rules) resolvePlacement(job *Job) (err error) {
	if err := cmp.Or(
		oneOf("isolation", job.Isolation, Isolations...),
		oneOf("priority", job.Priority, PriorityLow, PriorityNormal, PriorityHigh),
	); err != nil {
		return err
	}
	if !job.Isolation.Meets(r.Floor) {
		job.Isolation = r.Floor
	}
	switch {
	case !IsImageName(job.Image):
		return fieldError("image", "%s is not the name of an image; register one with `kiln image add`", quote(job.Image))
	case job.GPUs < 0 || job.GPUs > maxGPUs:
		return fieldError("gpus", "must be between 0 and %d", maxGPUs)
	case job.GPUs > 0 && job.Isolation.Meets(IsolationGVisor):
		return fieldError("gpus", "only the docker backend has GPUs, and this job's isolation is at least %s", job.Isolation)
	}
	job.Limits, err = job.Limits.Resolve(r.Maximums)
	if job.Setup == nil && (job.Code == nil || r.Languages.byName[job.Language].RecipeFor(job).Compile == nil) {
		job.Limits.CompileMemoryMB = 0 // So that no worker keeps it free.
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
