package eval

import (
	"strings"
	"testing"

	"example.com/kiln/internal/costtest"
)

// ticks lets a test write backticks as ´ in a raw string.
func ticks(text string) string { return strings.ReplaceAll(text, "´", "`") }

func TestOnlyWhatFollowsTheThinkingIsTheAnswer(t *testing.T) {
	const draft, unfinished = "```\ndef f(): return 0\n```\n", "unfinished"
	for response, want := range map[string]string{
		"<think>\n" + draft + "</think>\nI give up.":                       "\nI give up.",
		draft + "That's it.</think>Here's f":                               "Here's f",
		"<think>a</think>b<think>c</think> d":                              "d",
		"<think>a</think>\nb\n<think>c</think>\n    return 1":              "\n    return 1",
		"a</think>b</think>c":                                              "c",
		"<think>\n" + draft:                                                unfinished,
		"Sure. <think>" + draft:                                            unfinished,
		"<think>a</think>\nb\n<think>" + draft:                             unfinished,
		"<think>s.split('</think>')\n" + draft:                             unfinished,
		"<think>I end with `</think>`.</think>a":                           "a",
		"<think>def f():\n  \"\"\"Cut\n</think>\n\"\"\"Doc.\"\"\"":         "\n\"\"\"Doc.\"\"\"",
		"<think>return 0 # no</think>\na":                                  "\na",
		"It starts with \"\"\" so\n</think>\n\"\"\"Doc.\"\"\"":             "\n\"\"\"Doc.\"\"\"",
		"<think></think>a\nIt cuts from <think> to </think> and returns.":  "a\nIt cuts from <think> to </think> and returns.",
		"<Thinking>a</Thinking>\n<answer>b < c</answer>\n":                 "b < c",
		"[THINK]a[/THINK]b":                                                "b",
		"◁think▷a◁/think▷b":                                                "b",
		"<seed:think>a</seed:think>b":                                      "b",
		"<|channel|>analysis<|message|>a<|channel|>final<|message|>b":      "b",
		"a<|end_of_thought|>\n<|begin_of_solution|>b<|end_of_solution|>\n": "b",
	} {
		found := findThinking("python", response, false)
		got := found.answer(response)
		if found.unfinished {
			got = unfinished
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", response, got, want)
		}
	}
}

func TestTagsAndFencesInCodeAreCode(t *testing.T) {
	for language, programs := range map[string][]string{
		"python":     {`x = s.split("</think>")`, `x = r'<think>'`, "x = '''\n<think>\n</think>\n'''", "x = 1 # Cuts at </think>", `x = "´´´"`, "def f():\n  '''\n  ´´´python\n  f()\n  ´´´\n  '''"},
		"javascript": {"x = ´\n</think>\n´", `x = s.replace(/<think>.*<\/think>|´´´/, '</think>')`},
		"go":         {"x := ´\n</think>\n´", "/*\n</think>\n*/", `x := []any{'"', "</think>", "´´´"}`},
		"rust":       {"let x = r#\"\n\"</think>\n\"#;", "let x = \"\n</think>\";", `fn f<'a>(s: &'a str) -> Vec<Thought> { s.find("</think>") }`},
		"cpp":        {"auto x = R\"x(\n)\"\n</think>\n)x\";", `int n = 1'000; auto x = "</think>"; // <think>`},
		"java":       {"var x = \"\"\"\n</think>\n\"\"\";", `List<Reasoning> x = f("\"</think>");`},
	} {
		p := &Problem{language: language, entryPoint: "f"}
		for _, program := range programs {
			program = ticks(program) + "\n"
			for _, response := range []string{program, "<think>It's hard.</think>" + program, "Hard.\n</think>```\n" + program + "```", program + "```"} {
				found := findThinking(language, response, false)
				if code := p.unfence(found.answer(response)); found.unfinished || code != program {
					t.Errorf("%s: %q gave %q, %+v", language, response, code, found)
				}
			}
		}
	}
}

func TestAStrayClosingFenceEndsTheCode(t *testing.T) {
	for language, programs := range map[string][]string{
		"python": {"    return 1", "def f():\n    return 1", "print(input())", "return 1", "    return 1  # One"},
		"go":     {"\treturn 1\n}", "func f() int { return 1 }"},
		"rust":   {"1\n}"},
	} {
		p := &Problem{language: language, entryPoint: "f"}
		for _, program := range programs {
			for _, end := range []string{
				"```", "```\n", "\n```", "\n    ```\n", "\r\n```\r\n", "```\nThat's all.", "\n```\n\nIt is `f`.", "\n``` That is all.",
				"\n```\nUse it:\n```\nf()\n```", "```\nUse it:\n```" + language + "\nf()",
			} {
				if got := p.unfence(program + end); strings.TrimRight(got, "\r\n") != program {
					t.Errorf("%q: got %q", program+end, got)
				}
			}
		}
	}
	python := &Problem{language: "python", entryPoint: "f"}
	for answer, want := range map[string]string{
		"```python\ndef f(): 0```\nNo:\n```\ndef f(): 1```\n```python\nf()\n```": "def f(): 1",
		"```python\ndef f(): 0\n```python\ndef f(): 1\n```":                      "def f(): 1\n",
		"Here is f(n):\n```\nprint(1)":                                           "print(1)",
		"Here is f(n)\n```\ndef f(): 1":                                          "def f(): 1",
		"def f(): 1\n```python\nf()\n```":                                        "def f(): 1\n",
		"~~~python\ndef f(): 1\n~~~":                                             "def f(): 1\n",
	} {
		if got := python.unfence(answer); got != want {
			t.Errorf("%q: got %q, want %q", answer, got, want)
		}
	}
}

func TestFutureImportsComeFirst(t *testing.T) {
	const from = "from __future__ import "
	for program, want := range map[string]string{
		from + "(\n  a,  # (one)\n  b as c,\n)\nx":      from + "(\n  a,  # (one)\n  b as c,\n)\nP\n\nx",
		"from \\\n __future__  import a, \\\r\n b\r\nx": "from \\\n __future__  import a, \\\r\n b\nP\n\r\nx",
		"'''Doc.'''\n" + from + "a\n" + from + "(b)\nx": from + "(b)\n" + from + "a\nP\n'''Doc.'''\n\n\nx",
		from + "a; " + from + "b; 'x'":                  from + "b\n" + from + "a\nP\n'x'",
		from + "a # Why.\nx":                            from + "a # Why.\nP\n\nx",
		"x = '''\n" + from + "a\n'''":                   "P\nx = '''\n" + from + "a\n'''",
		"# " + from + "(\nx":                            "P\n# " + from + "(\nx",
		"if x:\n  " + from + "a":                        "P\nif x:\n  " + from + "a",
	} {
		if got := withPrelude("P\n", program); got != want {
			t.Errorf("%q: got %q, want %q", program, got, want)
		}
	}
}

// prepareAll takes a response through every step that reads it.
func prepareAll(language, response string) (code string) {
	p := &Problem{language: language, entryPoint: "f", prompt: map[string]string{
		"python": "def f():\n", "javascript": "const f = () => {\n", "go": "func g() {}\nfunc f() {\n",
		"rust": "fn f() {\n", "java": "class S {\n  public int f() {\n", "cpp": "int f() {\n",
	}[language]}
	code = p.unfence(findThinking(language, response, false).answer(response))
	map[string]func(string) string{
		"python": asModule, "javascript": strings.Clone, "cpp": prepareCPP,
		"go":   func(program string) string { return prepareGo(program, func(string) bool { return true }) },
		"rust": func(program string) string { return prepareRust(program, "use a::B;") },
		"java": func(program string) string { return prepareJava(program, "import a.B;") },
	}[language](p.complete(code))
	return code
}

func TestRepetitiveResponsesCostNoMoreThanTheirSize(t *testing.T) {
	for _, c := range []struct{ language, start, unit string }{
		{"python", "", "from __future__ import a\n"}, {"python", "", "<think>a</think>```\n"}, {"cpp", "", `/* "" \" `},
		{"go", "", "import \"a\"\n"}, {"rust", "", "'a r#"}, {"javascript", "```\n", "=/[`\\"},
	} {
		costtest.Linear(t, 5000, 8*costtest.MiB, func(size int) func() {
			response := c.start + strings.Repeat(c.unit, size) + "func f() {}"
			return func() { prepareAll(c.language, response) }
		})
	}
}

func FuzzResponses(f *testing.F) {
	f.Add("<think>'a' /* b */</think>Text ```go\npackage x\nimport \"time\"\nfunc f() { fmt.Println() }\n```")
	f.Add("from __future__ import (a,\n b); r#\"x\"# R\"(y)\" '''z'''\npublic int f() { return `1`; }```\n~~~\n")
	f.Fuzz(func(t *testing.T, response string) {
		for _, language := range []string{"python", "javascript", "go", "rust", "java", "cpp"} {
			if code := prepareAll(language, response); len(code) > len(response) {
				t.Errorf("%s: %q grew to %q", language, response, code)
			}
			blanked := blankOutText(language, response)
			for i := range len(response) {
				if blanked[i] != ' ' && blanked[i] != response[i] {
					t.Fatalf("%s: %q became %q", language, response, blanked)
				}
			}
		}
	})
}
