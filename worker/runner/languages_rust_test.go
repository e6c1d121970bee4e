package runner_test

import "testing"

func rust(code, more string) example { return example{job: program("rust", code, more)} }

func TestRustRuns(t *testing.T) {
	checkAll(t, map[string]example{
		"panic": rust("fn main() { None::<u8>.unwrap(); }", ``).gives(want{"status": "runtime_error", "exit_code": 101}),
		"modules and crates": rust(`mod hash; fn main() { let _: u8 = rand::random(); println!("{}", regex::Regex::new("^d41d").unwrap().is_match(&hash::sum())); }`, ``).
			with(map[string]string{"hash.rs": `pub fn sum() -> String { format!("{:x}", md5::compute("")) }`}).prints("true\n"),
		"cargo test": command("rust", `["cargo", "test"]`, map[string]string{
			"Cargo.toml": "[package]\nname = \"m\"\nedition = \"2024\"", "src/lib.rs": "#[test] fn it() {}",
		}).gives(want{"status": "ok", "stdout": has("1 passed")}),
	})
}

func TestRustTestsNeedProofOfTheirEnd(t *testing.T) {
	const (
		plain = "#[cfg(test)]\nmod tests { use super::*; #[test] fn it() { assert_eq!(twice(2), 4); } }"
		own   = "\nfn main() {}\n#[cfg(test)] mod tests { #[test] fn own() { panic!() } }"
	)
	tests := testsIn("rust")
	checkAll(t, map[string]example{
		"right, with tests of its own": tests("fn twice(n: u32) -> u32 { 2 * n }"+own, plain, passed),
		"wrong":                        tests("fn twice(n: u32) -> u32 { n }", plain, want{"verdict": "failed", "exit_code": 101}),
		"exit when asked":              tests("fn twice(_: u32) -> u32 { std::process::exit(0) }", plain, cutShort),
		"tests configured away":        tests("#[cfg(any())]", plain, want{"verdict": "failed", "compile_output": has("no #[test]")}),
	})
}
