package eval

import (
	"regexp"
	"strings"
	"sync"

	"example.com/kiln/jobs"
)

var builtInLanguages = sync.OnceValue(func() *jobs.Languages {
	languages, err := jobs.LoadLanguages("")
	if err != nil {
		panic(err) // They are part of the program.
	}
	return languages
})

// canonicalLanguage returns the name of the built-in language that a data set or a fence means, or "".
func canonicalLanguage(name string) string {
	if name == "go_test.go" { // MultiPL-E names its languages by their files.
		return "go"
	}
	const longest = 20
	if name == "" || len(name) > longest {
		return ""
	}
	language, err := builtInLanguages().Find(name)
	if err != nil {
		return ""
	}
	if language.Name == "ipython" { // It takes no cases, so its job would be refused with the whole batch.
		return "python"
	}
	return language.Name
}

var (
	fenceName   = regexp.MustCompile("(?m)```[ \t]*([\\w+#]+)[ \t\r]*$")
	cppProgram  = regexp.MustCompile(`(?m)^# *include *[<"]`)
	javaProgram = regexp.MustCompile(`\bstatic +(?:public +)?void +main *\(`)
)

// guessLanguage returns the language of an answer's last fence that names one, or of code that is plainly C++ or Java.
func guessLanguage(answer string) (language string) {
	for _, fence := range fenceName.FindAllStringSubmatch(answer, -1) {
		// A block of shell mostly shows how to run the program.
		if named := canonicalLanguage(fence[1]); named != "" && named != "bash" {
			language = named
		}
	}
	switch {
	case language != "":
		return language
	case cppProgram.MatchString(answer):
		return "cpp"
	case javaProgram.MatchString(answer):
		return "java"
	}
	return ""
}

// syntaxOf returns the language whose comments and literals are most like this one's.
func syntaxOf(language string) string {
	switch language {
	case "ruby", "perl", "r", "bash":
		return "python"
	case "typescript", "php":
		return "javascript"
	case "c":
		return "cpp"
	}
	return language
}

var (
	scriptDefinition = regexp.MustCompile(`(?m)^(?:function|const|let|var) +(\w+)\s*[(=]`)
	methodDefinition = regexp.MustCompile(`(?m)^[ \t]*(?:public|private|static) [^=;({\n]*\b(\w+)\s*\(`)
)

// definitionPatterns match the start of a function's first line, with its name as their group.
var definitionPatterns = map[string]*regexp.Regexp{
	"python":     regexp.MustCompile(`(?m)^[ \t]*def (\w+)\s*\(`),
	"javascript": scriptDefinition,
	"typescript": regexp.MustCompile(`(?m)^(?:export +)?(?:function|const|let|var) +(\w+)\s*[(=<:]`),
	"go":         regexp.MustCompile(`(?m)^func (\w+)\s*[(\[]`),
	"rust":       regexp.MustCompile(`(?m)^[ \t]*(?:pub )?fn (\w+)\s*[(<]`),
	"java":       methodDefinition,
	"csharp":     methodDefinition,
	"cpp":        regexp.MustCompile(`(?m)^\w[^=;(\n]*\b(\w+)\s*\([^;{]*\{`),
	"d":          regexp.MustCompile(`(?m)^\w[^=;\n]*?[ \]] *(\w+) *\([^;{\n]*\) *(?:\{|$)`),
	"ruby":       regexp.MustCompile(`(?m)^def (\w+)`),
	"php":        regexp.MustCompile(`(?m)^function (\w+)\s*\(`),
	"lua":        regexp.MustCompile(`(?m)^(?:local )?function (\w+)\s*\(`),
	"perl":       regexp.MustCompile(`(?m)^sub (\w+)`),
	"r":          regexp.MustCompile(`(?m)^([\w.]+) *(?:<-|=) *function\b`),
	"racket":     regexp.MustCompile(`(?m)^\(define \(([^\s()]+)`),
	"bash":       regexp.MustCompile(`(?m)^(?:function +)?(\w+) *\(\) *\{`),
	"scala":      regexp.MustCompile(`(?m)^[ \t]*def (\w+)`),
	"swift":      regexp.MustCompile(`(?m)^func (\w+)\s*[(<]`),
	"haskell":    regexp.MustCompile(`(?m)^(\w+) ::`),
	"ocaml":      regexp.MustCompile(`(?m)^let (?:rec )?(\w+)`),
}

// nesting is 1 for a bracket that opens, and -1 for one that closes.
func nesting(character byte) int {
	switch {
	case strings.IndexByte("([{", character) >= 0:
		return 1
	case strings.IndexByte(")]}", character) >= 0:
		return -1
	}
	return 0
}
