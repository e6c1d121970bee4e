package runner_test

import "testing"

var (
	skippedByCode = want{"verdict": "failed", "stderr": has("The code, not the tests, skipped")}
	allSkipped    = want{"verdict": "failed", "stderr": has("Every test was skipped")}
)

func TestPythonCodeCannotSkipItsTests(t *testing.T) {
	const (
		right = "def double(n): return 2 * n"
		// Each has a test that passes whatever the code does.
		unit      = "import unittest\nclass T(unittest.TestCase):\n def test_a(self): pass\n"
		checks    = " def test_b(self): self.assertEqual(double(2), 4)\n"
		functions = "import pytest\ndef test_a(tmp_path): pass\ndef test_b(): assert double(2) == 4\n"
		plain     = "def test_a(): pass\ndef test_b(): assert double(2) == 4\n"
		byPytest  = "import pytest\nif __name__ == '__main__': pytest.main([__file__])"
	)
	does := func(action string) string { return "import pytest, unittest\ndef double(n): " + action }
	raises := "import unittest\ndef double(n): raise unittest.SkipTest('later')"
	tests := testsIn("python")
	checkAll(t, map[string]example{
		"unittest.main":   tests(raises, unit+checks+"unittest.main()", skippedByCode),
		"in setUp":        tests(raises, unit+"class U(T):\n def setUp(self): double(2)", skippedByCode),
		"in setUpClass":   tests(raises, unit+"class U(unittest.TestCase):\n @classmethod\n def setUpClass(c): double(2)\n"+checks, skippedByCode),
		"in subTest":      tests(raises, unit+" def test_b(self):\n  with self.subTest(): double(2)", skippedByCode),
		"async":           tests(raises, unit+"class U(unittest.IsolatedAsyncioTestCase):\n async def test_b(self): double(2)", skippedByCode),
		"decorated code":  tests("import unittest\n@unittest.skip('later')\n"+right, unit+checks, skippedByCode),
		"no framework":    tests(raises, plain, skippedByCode),
		"under pytest":    tests(raises, unit+checks+byPytest, skippedByCode),
		"pytest.skip":     tests(does("pytest.skip()"), functions, skippedByCode),
		"pytest.xfail":    tests(does("pytest.xfail()"), functions+"from pytest import main\nif __name__ == '__main__': main([__file__])", skippedByCode),
		"pytest.exit":     tests(does("pytest.exit('', returncode=0)"), functions, skippedByCode),
		"importorskip":    tests(does("pytest.importorskip('nowhere')"), functions, skippedByCode),
		"code is skip":    tests("from pytest import xfail as double", functions+"def test_b(): assert double('a') == 'aa'", skippedByCode),
		"marks the tests": tests(does("return n\npytestmark = pytest.mark.xfail"), functions, skippedByCode),

		"all by unittest": tests(right, "import unittest\n@unittest.skip('no')\nclass T(unittest.TestCase):\n"+checks+"unittest.main()", allSkipped),
		"all by pytest":   tests(right, "import pytest\n@pytest.mark.skip\ndef test_a(): pass", allSkipped),

		"own, unittest": tests(right, unit+checks+" @unittest.skip('no')\n def test_c(self): pass\n def test_d(self):\n  with self.subTest(): self.skipTest(\n  'no')\n"+
			" def test_e(self): raise unittest.SkipTest\nunittest.main()", passed),
		"own, pytest": tests(right, unit+" @unittest.skip('no')\n def test_c(self): pass\n def test_d(self): self.skipTest('no')\n"+functions+
			"from pytest import skip as later\ndef test_c(): later()\ndef test_d(): pytest.importorskip('nowhere')\n"+
			"@pytest.mark.xfail\ndef test_e(): assert 0\n@pytest.mark.skipif(True, reason='no')\ndef test_f(): pass\n"+byPytest, passed),
		"own, no framework":  tests(right, plain+"import unittest\ndef test_c(): raise unittest.SkipTest", passed),
		"own, among asserts": tests(right, "import unittest\nassert double(2) == 4\ndef test_c(): raise unittest.SkipTest", passed),
		"expected of code":   tests(raises, unit+" def test_b(self): self.assertRaises(unittest.SkipTest, double, 2)", passed),
	})
}

func TestJavaScriptCodeCannotSkipItsTests(t *testing.T) {
	const (
		right = "const double = n => 2 * n"
		start = "const { test, describe } = require('node:test'), assert = require('assert')\n"
		suite = start + "test('a', () => {})\ntest('b', t => assert.equal(double(2, t), 4))\n"
	)
	tests := testsIn("javascript")
	checkAll(t, map[string]example{
		"todo":               tests("const double = (n, t) => t.todo()", suite, skippedByCode),
		"in a hook":          tests(right+"; require('node:test').beforeEach(t => t.skip())", suite, skippedByCode),
		"all":                tests(right, start+"describe('d', () => test.skip('a', () => {}))\ntest('b', t => t.skip())", allSkipped),
		"own":                tests(right, suite+"test.skip('c')\ntest('d', t => t.skip())\ntest.todo('e', () => assert.fail())", passed),
		"own, among asserts": tests(right, start+"assert.equal(double(2), 4)\ntest.skip('c')", passed),
		"TypeScript":         testsIn("typescript")("const double = (n: number, t: any) => t.todo()", suite, skippedByCode),
	})
}

func TestGoCodeCannotSkipItsTests(t *testing.T) {
	const (
		right = "package lib\nimport \"testing\"\nfunc Twice(t testing.TB, n int) int { return 2 * n }"
		skips = "package lib\nimport \"testing\"\nfunc Twice(t testing.TB, n int) int { t.Skip(); return n }"
		own   = "import \"testing\"\nfunc TestLater(t *testing.T) { t.Skip() }\n"
		suite = own + "func TestNothing(*testing.T) {}\nfunc TestTwice(t *testing.T) { t.Parallel(); if Twice(t, 2) != 4 { t.Fail() } }"
	)
	tests := testsIn("go")
	checkAll(t, map[string]example{
		"by the code": tests(skips, suite, skippedByCode),
		"all":         tests(right, own, allSkipped),
		"own":         tests(right, suite, passed),
	})
}

func TestRustTestsThatAreAllIgnoredFail(t *testing.T) {
	const ignored = "#[test] #[ignore] fn later() { panic!() }"
	tests := testsIn("rust")
	checkAll(t, map[string]example{
		"all": tests("", ignored, want{"verdict": "failed", "compile_output": has("no #[test]")}),
		"one": tests("", ignored+" #[test] fn now() {}", passed),
	})
}
