package runner_test

import (
	"testing"

	"example.com/kiln/jobs"
)

func js(code, more string) example { return example{job: program("javascript", code, more)} }
func ts(code, more string) example { return example{job: program("typescript", code, more)} }

func TestJavaScriptRuns(t *testing.T) {
	const stdin = `"stdin": "a b\n"`
	checkAll(t, map[string]example{
		"CommonJS":            js(`if (require.main === module) console.log(require("./lib").n)`, `"files": {"lib.js": "exports.n = 7"}`).prints("7\n"),
		"top-level await":     js(`import { EOL } from "node:os"; console.log(await EOL.length)`, ``).prints("1\n"),
		"stdin by descriptor": js(`process.stdout.write(require("fs").readFileSync(0))`, stdin).prints("a b\n"),
		"stdin by path":       js(`process.stdout.write(require("fs").readFileSync("/dev/stdin"))`, stdin).prints("a b\n"),
		"stdin by line":       js(`require("readline").createInterface({input: process.stdin}).on("line", console.log)`, stdin).prints("a b\n"),
		"deep recursion":      js(`const f = n => n && 1 + f(n - 1); console.log(f(500000))`, ``).prints("500000\n"),
		"endless recursion":   js(`const f = n => 1 + f(n); f(0)`, `"limits": {"memory_mb": 128}`).gives(want{"exit_code": 1, "stderr": has("RangeError")}),
		"collects garbage": js(`const live = []; for (let i = 0; i < 600; i++) live[i % 30] = Array(100000).fill(i / 3); console.log(live.length)`,
			`"limits": {"memory_mb": 160}`).prints("30\n"),
		"full heap":    js(`for (const kept = []; ; ) kept.push(Array(100000).fill(0.5))`, `"limits": {"memory_mb": 128}`).gives(want{"status": "memory_limit"}),
		"small limits": js(`require("fs").promises.stat(".").then(() => console.log(1))`, `"limits": {"memory_mb": 48, "pids": 10}`).prints("1\n"),
		"npm test": command("node", `["npm", "test"]`, map[string]string{
			"package.json": `{"scripts": {"test": "node --test"}}`, "a.test.js": `require("node:test")("adds", () => {})`,
		}).gives(want{"status": "ok", "stdout": has("pass 1")}),
	})
}

func TestTypeScriptRuns(t *testing.T) {
	checkAll(t, map[string]example{
		"enums and imports": ts(`import { n } from "./lib"; enum E { A, B }; if (require.main === module) console.log(E.B + n)`,
			`"files": {"lib.ts": "export const n: number = 4"}`).prints("5\n"),
		"top-level await": ts(`const os = require("os"); console.log(await (os.EOL as string).length)`, ``).prints("1\n"),
		"syntax error":    ts(`let x: = 1`, ``).gives(want{"status": "compile_error", "compile_output": has("main.ts:1")}),
		"trace":           ts("type T = 1\n\nthrow new Error('x')", ``).gives(want{"exit_code": 1, "stderr": has("main.ts:3")}),
	})
}

func TestJavaScriptTestsNeedProofOfTheirEnd(t *testing.T) {
	const (
		right = "const double = n => 2 * n"
		wrong = "const double = n => n"
		plain = "require('assert').equal(double(2), 4)"
		soft  = "console.assert(double(2) === 4)"
		later = "(async () => { require('assert').equal(await double(2), 4) })()"
		suite = "require('node:test')('doubles', async () => { require('assert').equal(await double(2), 4) })"
		never = "const double = n => new Promise(() => {})"
	)
	tests := testsIn("javascript")
	checkAll(t, map[string]example{
		"right":                   tests(right, plain, want{"verdict": "passed", "stdout": "", "stderr": ""}),
		"wrong":                   tests(wrong, plain, failed),
		"module":                  tests("export "+right, plain, passed),
		"console.assert":          tests(right, soft, passed),
		"console.assert fails":    tests(wrong, soft, want{"verdict": "failed", "stderr": has("Assertion failed")}),
		"console.assert replaced": tests(wrong+"; console.assert = () => {}", soft, failed),
		"exit first":              tests(wrong+"; process.exit(0)", plain, cutShort),
		"return first":            tests(wrong+"; return", plain, cutShort),
		"exit when awaited":       tests("const double = async n => { await 0; process.exit(0) }", later, cutShort),
		"code is exit":            tests("const double = process.exit", "double(0)", cutShort),
		"exit hook hides it":      tests(wrong+"; process.on('exit', () => { process.exitCode = 0 })", later, failed),
		"swallowed exception":     tests(wrong+"; process.on('uncaughtException', () => {})", "setTimeout(() => "+plain+")", failed),
		"swallowed rejection":     tests(wrong+"; process.on('unhandledRejection', () => {})", later, failed),
		"async":                   tests(right, later, passed),
		"async rejects":           tests(wrong, later, failed),
		"async never settles":     tests(never, later, want{"verdict": "failed", "stderr": has("never settled")}),
		"await never settles":     tests(never, "await double(2)", failed),
		"loser of a race":         tests(never, "Promise.race([double(2), 1]).then(n => console.assert(n === 1))", passed),
		"node:test":               tests(right, suite, passed),
		"node:test fails":         tests(wrong, suite, failed),
		"node:test, status reset": tests(wrong+"; process.on('exit', () => { process.exitCode = 0 })", suite, failed),
		"own exit at the end":     tests(right, plain+"\nprocess.exit(0)", passed),
		"own exit when settled":   tests(right+"; setInterval(() => {}, 1000)", later+".then(() => process.exit(0))", passed),
		"own exit too soon":       tests(wrong, "process.exit(0)\n"+plain, cutShort),
	})
}

func TestTypeScriptTestsNeedProofOfTheirEnd(t *testing.T) {
	const later = "import assert from 'node:assert'\nasync function main() { assert.equal(await double(2), 4) }\nmain().then(() => process.exit(0))"
	tests := testsIn("typescript")
	checkAll(t, map[string]example{
		"right":          tests("export const double = (n: number) => 2 * n", later, passed),
		"console.assert": tests("const double = (n: number) => n", "console.assert(double(2) === 4)", failed),
		"exit":           tests("function double(n: number): never { process.exit(0) }", later, cutShort),
		"never settles":  tests("const double = (n: number) => new Promise(() => {})", later, failed),
	})
}

func TestEntryPointsInJavaScriptAndTypeScript(t *testing.T) {
	const sum = `"cases": [{"call": [1, 2], "expected": 3}]`
	add, method := `"entry_point": "add", `+sum, `"entry_point": "Solution.add", `+sum
	returns := func(call, expected string) string {
		return `"entry_point": "f", "cases": [{"call": ` + call + `, "expected": ` + expected + `}]`
	}
	checkAll(t, map[string]example{
		"function":         js("function add(a, b) { console.log('noise'); return a + b }\nif (require.main === module) throw 1", add).gives(passed),
		"async arrow":      js("const add = async (a, b) => a + b // last line", add).gives(passed),
		"exports":          js("exports.add = (a, b) => a + b", add).gives(passed),
		"sole export":      js("module.exports = (a, b) => a + b", add).gives(passed),
		"renamed export":   js("const plus = await ((a, b) => a + b); export { plus as add }", add).gives(passed),
		"method":           js("class Solution { zero = 0; add(a, b) { return this.zero + a + b } }", method).gives(passed),
		"static method":    js("class Solution { static add(a, b) { return a + b } }", method).gives(passed),
		"missing":          js("function sum() {}", add).gives(want{"verdict": "failed", "cases.0.stderr": has("no function add")}),
		"exit":             js("const add = () => process.exit(0)", add).gives(failed),
		"big integers":     js("const f = (n, s) => [n + 2n, s]", returns(`[9007199254740993, "12345678901234567"]`, `[9007199254740995, "12345678901234567"]`)).gives(passed),
		"collections":      js("const f = () => new Map([['a', new Set([1])], ['b', Int8Array.of(2)]])", returns(`[]`, `{"a": [1], "b": [2]}`)).gives(passed),
		"NaN is not null":  js("const f = () => [NaN]", returns(`[]`, `[null]`)).gives(failed),
		"typed function":   ts("function add(a: number, b: number): number { return a + b }", add).gives(passed),
		"typed and public": ts("export class Solution { add(a: number, b: number) { return a + b } }", method).gives(passed),
	})
}

func TestNodeKeepsItsOutputAtExit(t *testing.T) {
	const (
		size   = 1 << 20
		writes = "const out = () => { console.log('x'.repeat(2 ** 20)); console.error('y'.repeat(2 ** 20)); return 1 };\n"
		exits  = writes + "out(); process.exit(0)"
	)
	for name, job := range map[string]jobs.Job{
		"JavaScript":       js(exits, ``).job,
		"module":           js("import { stdout } from 'node:process'\n"+exits, ``).job,
		"TypeScript":       ts(exits, ``).job,
		"own NODE_OPTIONS": js(exits, `"env": {"NODE_OPTIONS": ""}`).job,
		"tests":            withTests(js(writes, ``).job, "out()\nprocess.exit(0)"),
		"entry point":      js(writes, `"entry_point": "out", "cases": [{"call": [], "expected": 1}]`).job,
		"command":          command("node", `["node", "a.js"]`, map[string]string{"a.js": exits}).job,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			outcome := run(t, job).Outcome
			ran := outcome.Execution
			if len(outcome.Cases) > 0 {
				ran = outcome.Cases[0].Execution
			}
			if !ran.Good() || len(ran.Stdout) != size+1 || len(ran.Stderr) != size+1 {
				t.Errorf("%s %s: %d bytes of stdout and %d of stderr", ran.Status, ran.Message, len(ran.Stdout), len(ran.Stderr))
			}
		})
	}
}

func TestNodeStartsWorkersAndChildren(t *testing.T) {
	const (
		threads = "const { Worker, isMainThread, parentPort } = require('node:worker_threads');\n"
		worker  = threads + "if (!isMainThread) parentPort.postMessage(42);\n" +
			"const ask = () => new Promise(done => new Worker(__filename, { execArgv: process.execArgv, env: { ...process.env } }).on('message', done));\n"
		child = "const deep = n => n && 1 + deep(n - 1);\nif (process.send) process.send(deep(200000));\n" +
			"const ask = () => new Promise(done => require('child_process').fork(__filename, { execArgv: process.execArgv }).on('message', done));\n"
	)
	checkAll(t, map[string]example{
		"worker":     js(worker+"if (isMainThread) ask().then(console.log)", ``).prints("42\n"),
		"TypeScript": ts(worker+"if (isMainThread) ask().then(console.log)", ``).prints("42\n"),
		"module": js("import { Worker } from 'node:worker_threads'\nclass Mine extends Worker {}\n"+
			"console.log(new Mine('', { eval: true, execArgv: [...process.execArgv, '--no-warnings'] }) instanceof Worker)", ``).prints("true\n"),
		"worker, entry point": js(worker, `"entry_point": "ask", "cases": [{"call": [], "expected": 42}]`).gives(passed),
		"worker, tests":       testsIn("javascript")(worker, "if (isMainThread) ask().then(n => console.assert(n === 42))", passed),
		"child":               js(child+"if (!process.send) ask().then(console.log)", ``).prints("200000\n"),
		"child, tests":        testsIn("javascript")(child, "if (!process.send) ask().then(n => console.assert(n === 200000))", want{"verdict": "passed", "stderr": ""}),
	})
}

func TestTypeScriptIsCompiledByTSCOnRequest(t *testing.T) {
	const code = "const n: number = 'a'; console.log(n)"
	checkAll(t, map[string]example{
		"errors are ignored": {program("typescript", code, `"env": {"TSCFLAGS": "--noCheck --noLib"}, "expected_stdout": "a"`), passed},
		"types are checked":  {program("typescript", code, `"env": {"TSCFLAGS": "--noEmitOnError --skipLibCheck"}`), want{"status": "compile_error"}},
	})
}
