package jobs

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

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
}

// WarmStart says how to start the language's interpreter so that it pauses
// before it reads its program.
type WarmStart struct {
	// Env is added to the job's environment. The interpreter removes it again.
	Env map[string]string `yaml:"env"`
	// ColdEnv lists prefixes of variables with which a job must start cold.
	ColdEnv []string `yaml:"cold_env"`
	// Variants are tried in order; the first that the job's sources mention adds its Env.
	Variants []WarmVariant `yaml:"variants"`
}

// WarmVariant is a warm start that has done more, for the jobs that will need it.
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

// LanguageInfo is what callers are told of a language.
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
	fillZeroFields(&recipe, &l.Recipe)
	return recipe
}

// Languages is a set of languages that does not change.
type Languages struct {
	byName map[string]*Language
}

//go:embed languages
var builtinLanguages embed.FS

// LoadLanguages returns the built-in languages and those in the subdirectories
// of dir, which replace built-in ones of the same name. dir may be empty.
func LoadLanguages(dir string) (*Languages, error) {
	set := &Languages{byName: map[string]*Language{}}
	if err := set.load(builtinLanguages, "languages"); err != nil {
		return nil, err
	}
	if dir != "" {
		if err := set.load(os.DirFS(dir), "."); err != nil {
			return nil, fmt.Errorf("languages in %s: %w", dir, err)
		}
	}
	return set, nil
}

func (s *Languages) load(files fs.FS, dir string) error {
	entries, err := fs.ReadDir(files, dir)
	if err != nil {
		return err
	}
	var waiting []*Language
	for _, entry := range entries {
		if entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		language, err := readLanguage(files, path.Join(dir, entry.Name()))
		if err != nil {
			return fmt.Errorf("%s: %w", entry.Name(), err)
		}
		waiting = append(waiting, language)
	}

	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(l *Language) bool {
			return !slices.ContainsFunc(waiting, func(other *Language) bool { return other != l && other.Name == l.Extends })
		})
		if next < 0 {
			return fmt.Errorf("%s: extends goes round in a circle", waiting[0].Name)
		}
		if err := s.add(waiting[next]); err != nil {
			return fmt.Errorf("%s: %w", waiting[next].Name, err)
		}
		waiting = slices.Delete(waiting, next, next+1)
	}
	return nil
}

func (s *Languages) add(language *Language) error {
	if language.Extends != "" {
		parent, ok := s.byName[language.Extends]
		if !ok {
			return fmt.Errorf("extends %q, which is not a language", language.Extends)
		}
		language.inherit(parent)
	}
	if language.Image == "" || len(language.Sources) == 0 || len(language.Run) == 0 {
		return errors.New(definitionFile + " needs image, sources and run")
	}
	if len(language.Compile) > 0 && len(language.Outputs) == 0 {
		return errors.New(definitionFile + " has compile, so it needs outputs")
	}
	s.byName[language.Name] = language
	return nil
}

// inherit takes from parent what l leaves out. A language that replaces its parent keeps its other names too.
func (l *Language) inherit(parent *Language) {
	from := *parent
	if l.Name != parent.Name {
		from.Aliases, from.Extensions = nil, nil
	}
	l.Env, l.Support = merged(from.Env, l.Env), merged(from.Support, l.Support)
	fillZeroFields(&l.Recipe, &from.Recipe)
	if l.Tests != nil && from.Tests != nil {
		fillZeroFields(l.Tests, from.Tests)
	}
	if l.EntryPoint != nil && from.EntryPoint != nil {
		fillZeroFields(l.EntryPoint, from.EntryPoint)
	}
	fillZeroFields(l, &from)
}

const definitionFile = "language.yaml"

func readLanguage(files fs.FS, dir string) (*Language, error) {
	definition, err := fs.ReadFile(files, path.Join(dir, definitionFile))
	if err != nil {
		return nil, err
	}
	language := &Language{Support: map[string][]byte{}}
	decoder := yaml.NewDecoder(bytes.NewReader(definition))
	decoder.KnownFields(true)
	if err := decoder.Decode(language); err != nil {
		return nil, fmt.Errorf("%s: %w", definitionFile, err)
	}
	if language.Name == "" {
		return nil, errors.New(definitionFile + " needs a name")
	}
	language.Name, language.Extends = strings.ToLower(language.Name), strings.ToLower(language.Extends)

	entries, err := fs.ReadDir(files, dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() || entry.Name() == definitionFile {
			continue
		}
		if language.Support[entry.Name()], err = fs.ReadFile(files, path.Join(dir, entry.Name())); err != nil {
			return nil, err
		}
	}
	return language, nil
}

// All returns the languages in order of name.
func (s *Languages) All() []*Language {
	all := make([]*Language, 0, len(s.byName))
	for _, name := range s.names() {
		all = append(all, s.byName[name])
	}
	return all
}

func (s *Languages) names() []string { return slices.Sorted(maps.Keys(s.byName)) }

// Find returns the language of that name or alias, in any letter case. Its error is a *FieldError.
func (s *Languages) Find(name string) (*Language, error) {
	if language, ok := s.byName[strings.ToLower(name)]; ok {
		return language, nil
	}
	for _, language := range s.All() {
		if slices.ContainsFunc(language.Aliases, func(alias string) bool { return strings.EqualFold(alias, name) }) {
			return language, nil
		}
	}
	return nil, fieldError("language", "unknown language %s; did you mean %q? The languages are %s",
		quote(name), nearest(name, s.names()), strings.Join(s.names(), ", "))
}
