package runner

import (
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	lru "github.com/hashicorp/golang-lru/v2"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/wire"
)

// scope is what the templates of a language can use. docs/languages.md lists it for operators.
type scope struct {
	Code, Tests string
	EntryPoint  string
	// Proof is what tests write to Reply when they have run to their end.
	Proof string
	Reply string

	// These are the limits of the sandbox that the template is for.
	MemoryMB, StackKB, CPUs, Pids int64

	language *jobs.Language
	// usesSupport is set once a template has asked where the support files are.
	usesSupport bool
}

// limitedTo returns the scope for a sandbox of spec.
func (s scope) limitedTo(spec sandbox.Spec) *scope {
	s.MemoryMB, s.StackKB = spec.MemoryBytes>>20, spec.StackBytes()>>10
	s.CPUs, s.Pids = int64(wholeCPUs(spec)), int64(spec.Pids)
	return &s
}

func wholeCPUs(spec sandbox.Spec) int { return int(math.Ceil(spec.CPUs)) }

// Language returns the language's name, for templates that several share.
func (s *scope) Language() string { return s.language.Name }

// ManagedStackKB is a stack size for a runtime that detects overflow itself. It
// lies within the real limit, and leaves most of the memory to the heap.
func (s *scope) ManagedStackKB() int64 { return min(s.StackKB*9/10, s.MemoryMB<<10/4) }

// Support returns the directory of the language's support files in the sandbox.
func (s *scope) Support() string {
	s.usesSupport = true
	return path.Join(wire.SupportDir, s.language.Name)
}

// Include returns the text of a support file.
func (s *scope) Include(name string) (string, error) {
	data, ok := s.language.Support[name]
	if !ok {
		return "", fmt.Errorf("there is no support file %s", name)
	}
	return string(data), nil
}

// Render expands a support file as a template.
func (s *scope) Render(name string) (string, error) {
	text, err := s.Include(name)
	if err != nil {
		return "", err
	}
	return s.expand(text)
}

// supportFiles returns the files for wire.SupportDir, if any template needs them.
func (s *scope) supportFiles() []sandbox.File {
	if !s.usesSupport {
		return nil
	}
	var files []sandbox.File
	for _, name := range slices.Sorted(maps.Keys(s.language.Support)) {
		data := s.language.Support[name]
		files = append(files, sandbox.File{Path: path.Join(s.language.Name, name), Mode: ModeFor(data), Data: data})
	}
	return files
}

var templateFuncs = template.FuncMap{
	// match returns the first group of the first match, or without a group the match itself.
	"match": func(pattern, text string) (string, error) {
		compiled, err := patterns.get(pattern, regexp.Compile)
		if err != nil {
			return "", err
		}
		found := compiled.FindStringSubmatch(text)
		if found == nil {
			return "", nil
		}
		return found[min(1, len(found)-1)], nil
	},
	// replace replaces every match. In with, $1 stands for the first group.
	"replace": func(pattern, with, text string) (string, error) {
		compiled, err := patterns.get(pattern, regexp.Compile)
		if err != nil {
			return "", err
		}
		return compiled.ReplaceAllString(text, with), nil
	},
	"percent": func(share, whole int64) int64 { return whole * share / 100 },
	"sub":     func(a, b int64) int64 { return a - b },
	"mul":     func(a, b int64) int64 { return a * b },
	"min":     func(a, b int64) int64 { return min(a, b) },
	"max":     func(a, b int64) int64 { return max(a, b) },
}

// memoEntries is well above what the language definitions need. There is a bound because a template may make a pattern from a job's text.
const memoEntries = 512

// memo caches the parsed form of the most recently used strings.
type memo[V any] struct{ values *lru.Cache[string, V] }

func newMemo[V any]() memo[V] {
	values, _ := lru.New[string, V](memoEntries) // The size is above 0.
	return memo[V]{values}
}

func (m memo[V]) get(text string, parse func(string) (V, error)) (V, error) {
	if known, ok := m.values.Get(text); ok {
		return known, nil
	}
	value, err := parse(text)
	if err == nil {
		m.values.Add(text, value)
	}
	return value, err
}

var (
	templates = newMemo[*template.Template]()
	patterns  = newMemo[*regexp.Regexp]()
)

func (s *scope) expand(text string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	parsed, err := templates.get(text, func(text string) (*template.Template, error) {
		return template.New(s.language.Name).Funcs(templateFuncs).Parse(text)
	})
	if err != nil {
		return "", err
	}
	var expanded strings.Builder
	err = parsed.Execute(&expanded, s)
	return expanded.String(), err
}

// expandList expands each item, and leaves out those that become empty.
func (s *scope) expandList(texts []string) ([]string, error) {
	var list []string
	for _, text := range texts {
		item, err := s.expand(text)
		if err != nil {
			return nil, err
		}
		if item != "" {
			list = append(list, item)
		}
	}
	return list, nil
}

// expandMap expands names and values, and leaves out the names that become empty.
func (s *scope) expandMap(texts map[string]string) (map[string]string, error) {
	expanded := make(map[string]string, len(texts))
	for name, value := range texts {
		name, err := s.expand(name)
		if err != nil {
			return nil, err
		}
		if name == "" {
			continue
		}
		expanded[name], err = s.expand(value)
		if err != nil {
			return nil, err
		}
	}
	return expanded, nil
}
