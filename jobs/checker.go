package jobs

import (
	"iter"
	"maps"
	"regexp"
	"slices"
)

// Checker is a program that judges a job from a sandbox of its own. As a job's checker it reads what the job
// printed, and as its interactor it talks to the job while that runs.
type Checker struct {
	Language string             `json:"language"`
	Code     Content            `json:"code"`
	Protocol Protocol           `json:"protocol,omitzero" enum:"kiln,testlib,kattis" doc:"Whose arguments, streams and exit codes the program has."`
	Files    map[string]Content `json:"files,omitzero" doc:"Files beside the code, such as testlib.h."`
	Args     []string           `json:"args,omitzero" doc:"Arguments that follow the protocol's."`
	Image    string             `json:"image,omitzero" doc:"One of the workers' own images or the job's, in place of the language's."`
	Limits   Limits             `json:"limits,omitzero" doc:"Its own limits. memory_mb and compile_memory_mb default to 1024."`
}

// Protocol is the way in which a contest system calls a checker or an interactor.
type Protocol string

// The protocols. ProtocolKiln is the default.
const (
	ProtocolKiln    Protocol = "kiln"
	ProtocolTestlib Protocol = "testlib"
	ProtocolKattis  Protocol = "kattis"
)

// Job returns the job that the checker amounts to, without its arguments.
func (c *Checker) Job() Job {
	const memoryMB = 1024
	return Job{
		Language: c.Language, Code: &c.Code, Files: c.Files, Image: c.Image,
		Limits: c.Limits.Over(Limits{MemoryMB: memoryMB, CompileMemoryMB: memoryMB}),
	}
}

// Checkers yields the job's checker and its interactor, if it has them, with the names of their fields.
func (j *Job) Checkers() iter.Seq2[string, *Checker] {
	return func(yield func(string, *Checker) bool) {
		if (j.Checker == nil || yield("checker", j.Checker)) && j.Interactor != nil {
			yield("interactor", j.Interactor)
		}
	}
}

func (c *Checker) clone() *Checker {
	if c = clonePointer(c); c != nil {
		c.Files = maps.Clone(c.Files)
	}
	return c
}

// testlibUse matches the include of testlib's header, or the call that a program with a copy of it starts with.
var testlibUse = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*["<](?:[^">\n]*/)?testlib\.h[">]|^[ \t]*register(?:TestlibCmd|Interaction)[ \t]*\(`)

// CheckProtocol refuses code that uses testlib under kiln's protocol, which would have it take the
// expected output for the answer and so accept anything. Its error is a *FieldError.
func (c *Checker) CheckProtocol(code []byte) error {
	if (c.Protocol == "" || c.Protocol == ProtocolKiln) && testlibUse.Match(code) {
		return fieldError("protocol", `must be "testlib", since the code uses testlib, which takes its files in another order`)
	}
	return nil
}

func (r Rules) checkCheckers(job *Job) (err error) {
	if job.Checker, err = r.resolveChecker(job.Checker); err != nil {
		return Within("checker", err)
	}
	if job.Interactor, err = r.resolveChecker(job.Interactor); err != nil {
		return Within("interactor", err)
	}
	switch {
	case job.Interactor == nil:
		return nil
	case job.Checker != nil && job.Interactor.Protocol != ProtocolTestlib:
		return fieldError("checker", "can go only with an interactor of the protocol testlib, whose output it then reads")
	case job.CaseProcess == CaseProcessShared:
		return fieldError("case_process", "cannot be shared with an interactor; leave it out")
	case job.Code != nil && r.Languages.byName[job.Language].Kernel != nil:
		return fieldError("interactor", "cannot be used with %s, whose code has no stdin", job.Language)
	}
	if field := firstGiven(job, []string{"tests", "entry_point", "junit"}); field != "" {
		return fieldError(field, "cannot go with interactor, which judges the job itself")
	}
	return nil
}

// resolveChecker leaves the image and the limits as they were given. nil is valid.
func (r Rules) resolveChecker(given *Checker) (*Checker, error) {
	if given == nil {
		return nil, nil //nolint:nilnil // The job has none.
	}
	language, err := r.Languages.Find(given.Language)
	switch {
	case err != nil:
		return nil, err
	case language.Kernel != nil:
		return nil, fieldError("language", "cannot be %s, whose code runs in a kernel and gets no arguments", language.Name)
	case len(given.Code.Data) == 0 && given.Code.Blob == "":
		return nil, fieldError("code", "is missing")
	}
	if err := oneOf("protocol", given.Protocol, ProtocolKiln, ProtocolTestlib, ProtocolKattis); err != nil {
		return nil, err
	}
	if err := given.CheckProtocol(given.Code.Data); err != nil {
		return nil, err
	}
	job := given.Job()
	job.Limits, job.Args = given.Limits, given.Args
	if job, err = r.Resolve(job); err != nil {
		return nil, err
	}
	checker := *given
	checker.Language, checker.Files = language.Name, job.Files
	return &checker, nil
}

// visitFiles is Job.Contents for the files in a field.
func visitFiles(field string, files map[string]Content, visit func(string, *Content) bool) (more bool) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		content := files[path]
		more = visit(member(field, path), &content)
		files[path] = content
		if !more {
			return false
		}
	}
	return true
}
