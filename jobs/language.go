package jobs

import "regexp"

// Language says how to build and run code. It is read from the language.yaml of
// a directory, whose other files are its support files. Strings marked as
// templates are Go templates that the runner expands.
type Language struct {
	Name string `yaml:"name"`
	// Extends names a language that supplies what this one leaves out, but for its aliases and extensions.
	Extends string   `yaml:"extends"`
	Aliases []string `yaml:"aliases"`
	// Extensions are the file endings, with the dot, that mean this language.
	Extensions []string `yaml:"extensions"`
	Image      string   `yaml:"image"`
	// Env holds templates. It applies to commands too, and the job's own env wins.
	Env map[string]string `yaml:"env"`
	// OutOfMemory matches what the runtime writes on stderr when it ends a program whose heap is full.
	OutOfMemory *regexp.Regexp `yaml:"out_of_memory"`

	Recipe `yaml:",inline"`
	// Tests and EntryPoint replace the parts of the recipe that they set.
	Tests      *Recipe `yaml:"tests"`
	EntryPoint *Recipe `yaml:"entry_point"`

	Warm *WarmStart `yaml:"warm"`
	// Session, a list of templates, runs code in a held sandbox so that its variables
	// last. The path of the code and the job's args follow it.
	Session []string `yaml:"session"`
	// Kernel is set for a language whose code runs in a Jupyter kernel, and is the command that starts the kernel
	// ahead of a job. Such code has no stdin and no args, and replies with a line of JSON for each Display.
	Kernel []string `yaml:"kernel"`

	Probe Probe `yaml:"probe"`

	// Support holds the directory's other files by name.
	Support map[string][]byte `yaml:"-"`
}

// Recipe turns a job's code into a running program.
type Recipe struct {
	// Sources maps file names to their contents, both templates.
	Sources map[string]string `yaml:"sources"`
	// Compile, a list of templates, runs in a sandbox of its own.
	Compile []string `yaml:"compile"`
	// Outputs are globs of the files that go from that sandbox to the program's.
	Outputs []string `yaml:"outputs"`
	// Run is a list of templates. The job's args follow it.
	Run []string `yaml:"run"`
	// Shared, a list of templates, takes the place of Run for cases that share a process.
	Shared []string `yaml:"shared"`
}

// inherit takes from parent what r leaves out. Shared does what Run does, so it is inherited only with Run.
func (r *Recipe) inherit(parent Recipe) {
	if r.Run != nil {
		parent.Shared = nil
	}
	fillZeroFields(r, &parent)
}

// WarmStart says how to start the language's interpreter so that it pauses
// before it reads its program.
type WarmStart struct {
	// Env is added to the job's environment. The interpreter removes it again.
	Env map[string]string `yaml:"env"`
	// ColdEnv lists prefixes of variables with which a job must start cold.
	ColdEnv []string `yaml:"cold_env"`
	// SharedEnv holds variables with values that reveal nothing about a job. A job that sets them to these values
	// may still start from a snapshot.
	SharedEnv map[string]string `yaml:"shared_env"`
	// Variants are tried in order; the first that the job's sources mention adds its Env.
	Variants []WarmVariant `yaml:"variants"`
}

// WarmVariant is a warm start that prepares more, such as importing a library, for the jobs whose sources contain
// Mention.
type WarmVariant struct {
	Mention string            `yaml:"mention"`
	Env     map[string]string `yaml:"env"`
}

// Probe holds two programs with which a worker checks an image.
type Probe struct {
	// Good prints "ok" and exits with 0. Bad does not exit with 0.
	Good string `yaml:"good"`
	Bad  string `yaml:"bad"`
}

// LanguageInfo describes a language, as GET /v1/languages lists it.
type LanguageInfo struct {
	Name       string   `json:"name"`
	Aliases    []string `json:"aliases"`
	Extensions []string `json:"extensions"`
	Image      string   `json:"image"`
	Compiled   bool     `json:"compiled"`
	Tests      bool     `json:"tests"`
	EntryPoint bool     `json:"entry_point"`
}

// Info describes the language to callers.
func (l *Language) Info() LanguageInfo {
	return LanguageInfo{
		Name: l.Name, Aliases: append([]string{}, l.Aliases...), Extensions: append([]string{}, l.Extensions...),
		Image: l.Image, Compiled: l.Compile != nil, Tests: l.Tests != nil, EntryPoint: l.EntryPoint != nil,
	}
}

// RecipeFor returns the recipe for job, whose tests or entry point may change it.
func (l *Language) RecipeFor(job *Job) Recipe {
	var recipe Recipe
	switch {
	case job.Tests != nil:
		recipe = *l.Tests
	case job.EntryPoint != "":
		recipe = *l.EntryPoint
	}
	recipe.inherit(l.Recipe)
	return recipe
}
