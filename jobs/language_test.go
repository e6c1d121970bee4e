package jobs_test

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"example.com/kiln/jobs"
)

// loadLanguages adds a language for each definition, in a directory of its key's name.
func loadLanguages(t *testing.T, definitions map[string]string) (*jobs.Languages, error) {
	t.Helper()
	files, dir := fstest.MapFS{}, t.TempDir()
	for name, text := range definitions {
		files[path.Join(name, "language.yaml")] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return jobs.LoadLanguages(dir)
}

func findLanguage(t *testing.T, languages *jobs.Languages, name string) *jobs.Language {
	t.Helper()
	language, err := languages.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return language
}

func TestLanguagesAnswerToTheirAliases(t *testing.T) {
	languages, err := loadLanguages(t, nil)
	if err != nil {
		t.Fatal(err)
	}
	for alias, name := range map[string]string{
		"py": "python", "Python3": "python", "JS": "javascript", "node": "javascript", "ts": "typescript", "sh": "bash",
		"C": "c", "c++": "cpp", "Java": "java", "golang": "go", "rs": "rust",
	} {
		if got := findLanguage(t, languages, alias).Name; got != name {
			t.Errorf("%s is %s, want %s", alias, got, name)
		}
	}
}

func TestALanguageExtendsAnother(t *testing.T) {
	languages, err := loadLanguages(t, map[string]string{
		"a": "{name: cpp17, extends: cpp, env: {CXXFLAGS: -std=c++17}}",
		"b": "{name: cpp, extends: cpp, image: clang}",
	})
	if err != nil {
		t.Fatal(err)
	}
	replaced, added := findLanguage(t, languages, "c++"), findLanguage(t, languages, "cpp17")
	if replaced.Name != "cpp" || replaced.Image != "clang" {
		t.Errorf("c++ is %+v", replaced.Info())
	}
	if added.Image != "clang" || added.Aliases != nil || added.Env["CXXFLAGS"] == "" || added.Tests == nil ||
		!slices.Equal(added.Compile, replaced.Compile) || added.Support["compile.sh"] == nil {
		t.Errorf("cpp17 is %+v", added.Info())
	}
}

func TestALanguageSavedOnWindows(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"a/language.yaml": {Data: []byte("\ufeffname: a\r\nextends: bash\r\nextensions: [A, '*.b']\r\n---\r\n")},
		"a/run.sh":        {Data: []byte("\ufeffset -e\r\ntrue\r\n")},
		"a/table.csv":     {Data: []byte("1\r\n")},
	}); err != nil {
		t.Fatal(err)
	}
	languages, err := jobs.LoadLanguages(dir)
	if err != nil {
		t.Fatal(err)
	}
	a := findLanguage(t, languages, "a")
	if !slices.Equal(a.Extensions, []string{".a", ".b"}) || string(a.Support["run.sh"]) != "set -e\ntrue\n" || string(a.Support["table.csv"]) != "1\r\n" {
		t.Errorf("got %q and %q", a.Extensions, a.Support)
	}
}

func TestBadLanguagesAreRefused(t *testing.T) {
	for complaint, definitions := range map[string]map[string]string{
		"needs a name":            {"a": "image: base"},
		"has a second document":   {"a": "{name: a, extends: bash}\n---\n{name: b, extends: bash}"},
		"name the one above it":   {".": "{name: a, extends: bash}"},
		"needs image":             {"a": "name: a"},
		"needs outputs":           {"a": "{name: a, extends: bash, compile: [make]}"},
		"field runn not found":    {"a": "{name: a, runn: [a]}"},
		"which is not a language": {"a": "{name: a, extends: cobol}"},
		"round in a circle":       {"a": "{name: a, extends: b}", "b": "{name: b, extends: a}"},
	} {
		if _, err := loadLanguages(t, definitions); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("got %v, want %q", err, complaint)
		}
	}
}
