package eval

import "testing"

func TestComplete(t *testing.T) {
	const (
		cpp  = "/*\nint no(int) {\n*/\nint g() { return 1; }\nint f(int n) {\n"
		java = "class S {\n  public int g() { return 1; }\n  public int f() {\n"
	)
	for name, c := range map[string]struct{ language, prompt, code, want string }{
		"a body":                    {"cpp", cpp, "return f(0); }", cpp + "return f(0); }"},
		"a body with an overload":   {"cpp", cpp, "return '{'; }\nint f(int, int) { return 1; }", cpp + "return '{'; }\nint f(int, int) { return 1; }"},
		"the prompt again":          {"cpp", cpp, cpp + "return '}'; }", cpp + "return '}'; }"},
		"the function alone":        {"cpp", cpp, "int f(int n)\n{ return g(); }", "int g() { return 1; }\nint f(int n)\n{ return g(); }"},
		"helpers follow imports":    {"go", "func g() {}\nfunc f() {\n", "import \"a\"\nfunc f() {}", "import \"a\"\nfunc f() {}\nfunc g() {}\n"},
		"main is no helper":         {"rust", "fn main(){}\nfn f() {\n", "pub fn f() {}", "pub fn f() {}\n"},
		"an arrow with no braces":   {"javascript", "const f = () => {\n", "const f = () => 1", "const f = () => 1"},
		"a class":                   {"java", java, "class S {\npublic int f() { return 2; } }", "class S {\n  public int g() { return 1; }\npublic int f() { return 2; } }"},
		"a method ends the class":   {"java", java, "public int f() { return 2; }\n}", "class S {\n  public int g() { return 1; }\npublic int f() { return 2; }\n}"},
		"a helper is written again": {"java", java, "public int g() {}\npublic int f() {}", "class S {\npublic int g() {}\npublic int f() {}\n}"},
		"a Java body":               {"java", java, "return 1; }\npublic int f(int n) {}\n}", java + "return 1; }\npublic int f(int n) {}\n}"},
		"the prompt's types stay":   {"cpp", "#include <a>\ntypedef int t;\nint n;\nint f(t n) {\n", "int f(t n) {}", "#include <a>\ntypedef int t;\nint f(t n) {}"},
		"a method":                  {"java", java, "import a.B;\npublic int f() { return g(); }", "import a.B;class S {\n  public int g() { return 1; }\n\npublic int f() { return g(); }\n}"},
		"Python defines it again":   {"python", "def f():\n  'Doc.'", "def f(): return 1", "def f():\n  'Doc.'\ndef f(): return 1"},
		"a prompt with no body":     {"python", "def f():\n", "def f(): return 1", "def f(): pass\ndef f(): return 1"},
		"an inner function's name":  {"python", "def f():\n", "  def f(): pass\n  return f", "def f():\n  def f(): pass\n  return f"},
	} {
		p := &Problem{language: c.language, prompt: c.prompt, entryPoint: "f"}
		if got := p.complete(c.code); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestUnfence(t *testing.T) {
	const body, function = "    return 1\n", "def f():\n    return 1\n"
	python := &Problem{language: "python", entryPoint: "f"}
	for answer, want := range map[string]string{
		"```python\ndef f(): return 1```\nDone.":  "def f(): return 1",
		"\treturn 1\n```\nThat is all.":           "\treturn 1\n",
		body:                                      body,
		"```python\n" + body + "```":              body,
		body + "```\nThat is all.\n```\nf()\n```": body,
		"  Here:\n```\n" + function + "```\n```python\nprint(f())\n```":   function,
		"```py\ndef f(): pass\n```\nNo, wait: ```Python\n" + function:     function,
		"1. Write:\n   ```python\n   def f():\n       return 1\n   ```\n": function,
		"```python\r\ndef f(): pass\r\n```\r\n```text\r\n1\r\n```":        "def f(): pass\r\n",
		"````python\ndef f():\n    '''\n```\n'''\n````":                   "def f():\n    '''\n```\n'''\n",
	} {
		if code := python.unfence(answer); code != want {
			t.Errorf("%q: got %q; want %q", answer, code, want)
		}
	}
}
