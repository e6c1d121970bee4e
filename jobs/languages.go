package jobs

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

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
		if entry.Name() == definitionFile {
			return errors.New("this is one language's own directory; name the one above it")
		}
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
	l.Recipe.inherit(from.Recipe)
	if l.Tests != nil && from.Tests != nil {
		l.Tests.inherit(*from.Tests)
	}
	if l.EntryPoint != nil && from.EntryPoint != nil {
		l.EntryPoint.inherit(*from.EntryPoint)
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
	if err := decoder.Decode(language); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", definitionFile, err)
	}
	var more any
	if err := decoder.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New(definitionFile + " has a second document; give each language a directory of its own")
	}
	if language.Name == "" {
		return nil, errors.New(definitionFile + " needs a name")
	}
	language.Name, language.Extends = strings.ToLower(language.Name), strings.ToLower(language.Extends)
	for i, extension := range language.Extensions {
		language.Extensions[i] = "." + strings.TrimLeft(strings.ToLower(extension), "*.")
	}

	entries, err := fs.ReadDir(files, dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() || entry.Name() == definitionFile {
			continue
		}
		data, err := fs.ReadFile(files, path.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		language.Support[entry.Name()] = runnable(entry.Name(), data)
	}
	return language, nil
}

// runnable removes a script's byte order mark and CRLF line endings, which no shell can read. Other files keep their bytes.
func runnable(name string, data []byte) []byte {
	text := asUTF8(data)
	firstLine, _, _ := bytes.Cut(text, []byte("\n"))
	switch {
	case path.Ext(name) != ".sh" && !bytes.HasPrefix(firstLine, []byte("#!")):
		return data
	case bytes.HasSuffix(firstLine, []byte("\r")):
		return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	return text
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
	all := strings.Join(s.names(), ", ")
	if best := nearest(name, s.names()); best != "" {
		return nil, fieldError("language", "unknown language %s; did you mean %q? The languages are %s", quote(name), best, all)
	}
	return nil, fieldError("language", "unknown language %s; the languages are %s", quote(name), all)
}
