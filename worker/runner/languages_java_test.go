package runner_test

import "testing"

func java(code, more string) example { return example{job: program("java", code, more)} }

func TestJavaRuns(t *testing.T) {
	const main = "public static void main(String[] args)"
	const small = `"limits": {"memory_mb": 128}`
	checkAll(t, map[string]example{
		"any class, any text": java("package a.b; // public class Wrong {\nclass Main { String s = \"public class No {\"; }\n"+
			"public class Héllo { "+main+" { System.out.println(\"☃\" + \"☃\".length() + c.Lib.N); } }", ``).
			with(map[string]string{"c/Lib.java": "package c; public class Lib { public static int N = 2; }"}).prints("☃12\n"),
		"compact source": java("void main() { IO.println(IO.readln()); }", `"stdin": "x\n"`).prints("x\n"),
		"small limits, deep recursion": java("class M { static int f(int n) { return n == 0 ? 0 : 1 + f(n - 1); } "+main+
			" { for (int i = 0; i < 99; i++) args = new String[1000000]; System.out.println(f(100000)); } }", `"limits": {"memory_mb": 128, "pids": 20}`).prints("100000\n"),
		"array beyond the heap": java("class M { "+main+" { args = new String[1 << 28]; } }", small).gives(want{"status": "memory_limit"}),
		"heap stays full": java("class M { static Object[] kept; "+main+" { while (true) kept = new Object[] {kept}; } }", small).
			gives(want{"status": "memory_limit"}),
		"survives a full heap": java("class M { "+main+" { try { args = new String[1 << 28]; } catch (Error e) { e.printStackTrace(); } System.exit(1); } }", small).
			gives(want{"status": "runtime_error", "stderr": has("OutOfMemoryError")}),
		"options":       java("class M { "+main+" { assert false; System.out.print(args[0]); } }", `"env": {"JAVAFLAGS": "-da"}, "args": ["a b"]`).prints("a b"),
		"compile error": java("class M { int n = nowhere; }", ``).gives(want{"status": "compile_error", "compile_output": has("Main.java:1: error")}),
		// With AOTMode=on, the JVM refuses to start unless it can use its cache.
		"caches fit": java("class M { "+main+" {} }", `"env": {"JAVA_TOOL_OPTIONS": "-XX:AOTMode=on"}`).gives(want{"status": "ok"}),
		"javac": command("java", `["sh", "-c", "javac A.java && java A"]`, map[string]string{
			"A.java": "class A { " + main + " { System.out.println(Runtime.getRuntime().availableProcessors()); } }",
		}).prints("1\n"),
	})
}

func TestJavaTestsNeedProofOfTheirEnd(t *testing.T) {
	solution := func(body string) string { return "public class Solution { static int twice(int n) { " + body + " } }" }
	main := func(body string) string {
		return "import java.util.List;\npublic class Main { public static void main(String[] args) { " + body + " } }"
	}
	plain, exits := main("assert Solution.twice(List.of(2).get(0)) == 4;"), main("System.exit(Solution.twice(2) - 4);")
	tests := testsIn("java")
	checkAll(t, map[string]example{
		"right":           tests("package p;\n"+solution("return 2 * n;"), plain, passed),
		"wrong":           tests(solution("return n;"), plain, want{"verdict": "failed", "stderr": has("AssertionError")}),
		"exit when asked": tests(solution("System.exit(0); return n;"), exits, cutShort),
		"swallowed":       tests(solution("Thread.setDefaultUncaughtExceptionHandler((t, e) -> System.exit(0)); return n;"), plain, cutShort),
		"own main":        tests(solution("return n; } public static void main(String[] args) {"), plain, failed),
		"own exit":        tests(solution("return 2 * n;"), exits, passed),
		"in one class":    tests("class Problem { static int one() { return 1;", "} public static void main(String[] args) { assert one() == 1; } }", passed),
	})
}
