package judge0

import (
	"example.com/kiln/api/dropin"
	"example.com/kiln/jobs"
)

// language is one of Judge0's ids. The ids of all versions of a language run kiln's one toolchain.
type language struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	// kiln is the language's name in kiln.
	kiln string
}

// multiFile takes no source: it runs the script named run in additional_files.
const multiFile = 89

// allLanguages has Judge0's ids for kiln's languages.
var allLanguages = []language{
	{46, "Bash", "bash"},
	{48, "C", "c"}, {49, "C", "c"}, {50, "C", "c"}, {75, "C", "c"}, {103, "C", "c"},
	{51, "C#", "csharp"},
	{52, "C++", "cpp"}, {53, "C++", "cpp"}, {54, "C++", "cpp"}, {76, "C++", "cpp"}, {105, "C++", "cpp"},
	{55, "Common Lisp", "lisp"}, {56, "D", "d"},
	{60, "Go", "go"}, {107, "Go", "go"},
	{61, "Haskell", "haskell"},
	{62, "Java", "java"}, {91, "Java", "java"},
	{63, "JavaScript", "javascript"}, {102, "JavaScript", "javascript"},
	{78, "Kotlin", "kotlin"}, {64, "Lua", "lua"},
	{multiFile, "Multi-file program", "bash"},
	{65, "OCaml", "ocaml"}, {85, "Perl", "perl"}, {68, "PHP", "php"},
	{70, "Python (2)", "python2"},
	{71, "Python (3)", "python"}, {109, "Python (3)", "python"}, {113, "Python (3)", "python"},
	{80, "R", "r"}, {72, "Ruby", "ruby"},
	{73, "Rust", "rust"}, {108, "Rust", "rust"},
	{81, "Scala", "scala"}, {83, "Swift", "swift"},
	{74, "TypeScript", "typescript"},
}

var (
	gnu11 = []dropin.Setting{dropin.MainOnly, dropin.Variable("CFLAGS", "-std=gnu11 -O0")}
	gnu17 = []dropin.Setting{dropin.MainOnly, dropin.Variable("CFLAGS", "-O0")}
	cpp14 = []dropin.Setting{dropin.OldCPP("gnu++14")}
	java  = []dropin.Setting{dropin.Variable("JAVAFLAGS", "-da")}
	rust  = []dropin.Setting{dropin.PlainRust}
)

// settings brings each id in line with Judge0, which gives its compilers no options and so gets their defaults.
var settings = map[int][]dropin.Setting{
	48: gnu11, 49: gnu17, 50: gnu17, 75: gnu11, 103: gnu17,
	52: cpp14, 53: cpp14, 54: cpp14, 76: cpp14,
	105: {dropin.MainOnly, dropin.Variable("CXXFLAGS", "-std=gnu++17 -O0")},
	// Before Go 1.22, all rounds of a loop share its variables.
	60: {dropin.Variable("KILN_GO_LANG", "go1.13")},
	62: java, 91: java,
	// Python 3.8.1 prints and reads integers of any length.
	71: {dropin.DeepRecursion, dropin.Variable("PYTHONINTMAXSTRDIGITS", "0")},
	73: rust, 108: rust,
}

func availableLanguages(known *jobs.Languages) []language {
	var available []language
	for _, l := range allLanguages {
		if _, err := known.Find(l.kiln); err == nil {
			available = append(available, l)
		}
	}
	return available
}

func findLanguage(languages []language, id float64) (language, bool) {
	for _, l := range languages {
		if float64(l.ID) == id {
			return l, true
		}
	}
	return language{}, false
}
