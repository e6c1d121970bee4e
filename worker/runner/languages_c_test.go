package runner_test

import "testing"

func c(code, more string) example   { return example{job: program("c", code, more)} }
func cpp(code, more string) example { return example{job: program("C++", code, more)} }

func TestCAndCPPRun(t *testing.T) {
	checkAll(t, map[string]example{
		"libm":          c("#include <math.h>\nint main(int n, char **v) { return cbrt(n * 27.0) + 0.5; }", ``).gives(want{"exit_code": 3}),
		"segfault":      c("int main(void) { *(volatile char *)8 = 1; }", ``).gives(want{"status": "runtime_error", "signal": "SIGSEGV"}),
		"compile error": cpp("int main() { nowhere(); }", `"expected_stdout": ""`).gives(want{"status": "compile_error", "verdict": "failed", "compile_output": has("nowhere")}),
		"options":       c("int main(void) { return N; }", `"env": {"CFLAGS": "-O0 -DN=5"}`).gives(want{"exit_code": 5}),
		"deep recursion": c("int down(int n) { volatile char frame[64] = {1}; return n ? down(n - 1) + frame[0] : 0; }\nint main(void) { return down(900000) != 900000; }", ``).
			prints(""),
		"old C":                     c("twice(n) { if (!n) return; return 2 * n; }\nmain() { long at = \"a\"; int *p = &at; printf(\"%d\", twice(2)); return 0; }", ``).prints("4"),
		"old C, refused on request": c("main() {}", `"env": {"CFLAGS": "-fno-permissive"}`).gives(want{"status": "compile_error"}),
		"further sources": cpp("#include \"a.h\"\n#include \"part.cpp\"\nint main() { return a() + b() + part(); }", ``).with(map[string]string{
			"a.h": `int a(); extern "C" int b();`, "src/a.cc": "int a() { return 1; }", "b.c": "int b(void) { int new = 2; return new; }", "part.cpp": "int part() { return 4; }",
		}).gives(want{"exit_code": 7}),
		// -H marks a precompiled header with "!", and lists a parsed one with dots.
		"precompiled header": cpp("// A remark.\n#include <cstdio>\n#include <bits/stdc++.h>\nint main() { std::cout << std::set{1}.contains(1); }", `"env": {"CXXFLAGS": "-H"}`).
			gives(want{"stdout": "1", "compile_output": has("! /usr/local/include/precompiled/bits/stdc++.h.gch")}),
		"macro before the header": cpp("#define _GLIBCXX_USE_CXX11_ABI 0\n#include <iostream>\nint main() { return _GLIBCXX_USE_CXX11_ABI; }", ``).prints(""),
		"Boost and OpenSSL": cpp("#include <boost/version.hpp>\n#include <openssl/sha.h>\nint main() { unsigned char sum[32]; return *SHA256(sum, 0, sum); }", ``).
			gives(want{"exit_code": 0xe3}),
		"compile timeout": cpp("#include <regex>\nint main() { std::regex r(\"a\"); }", `"limits": {"compile_seconds": 0.05}`).gives(want{"status": "compile_timeout"}),
		"make":            command("c", `["sh", "-c", "make -s hello && ./hello"]`, map[string]string{"hello.c": "int main(void) { return 4; }"}).gives(want{"exit_code": 4}),
	})
}

func TestCAndCPPTestsNeedProofOfTheirEnd(t *testing.T) {
	const (
		right = "int twice(int n) { return 2 * n; }\n"
		wrong = "#include <stdlib.h>\nint twice(int n) { return n; }\n"
		plain = "#include <assert.h>\nint main(void) { assert(twice(2) == 4); }"
	)
	inC, inCPP := testsIn("c"), testsIn("cpp")
	checkAll(t, map[string]example{
		"right":                 inC(right+"void write(void) {}", plain, want{"verdict": "passed", "compile_output": ""}),
		"right in C++":          inCPP(right, plain, want{"verdict": "passed", "compile_output": ""}),
		"wrong":                 inC(wrong, plain, want{"verdict": "failed", "signal": "SIGABRT"}),
		"NDEBUG":                inC("#define NDEBUG\n#include <assert.h>\n"+wrong, plain, want{"signal": "SIGABRT"}),
		"exit when asked":       inC("#include <stdlib.h>\nint twice(int n) { exit(0); }", "int main(void) { exit(twice(2) != 4); }", cutShort),
		"exit in a constructor": inCPP(wrong+"int early = (exit(0), 0);", plain, cutShort),
		"abort is swallowed":    inC(wrong+"#include <signal.h>\nvoid quit(int s) { _Exit(0); }\n__attribute__((constructor)) void arm(void) { signal(SIGABRT, quit); }", plain, cutShort),
		"own main, right":       inCPP(right+"int main() { return 1; }", plain, passed),
		"own main, wrong":       inC(wrong+"int main(void) { return 0; }", plain, want{"signal": "SIGABRT"}),
		"tests return 1":        inC(wrong, "int main(void) { return twice(2) != 4; }", want{"verdict": "failed", "exit_code": 1}),
		"tests exit at the end": inCPP(right, "#include <cstdlib>\nint main() { std::exit(twice(2) != 4); }", passed),
	})
}
