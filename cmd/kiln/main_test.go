package main

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"go.uber.org/goleak"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/cmd/kiln/kilntest"
)

func TestMain(m *testing.M) {
	for _, name := range []string{"KILN_URL", "KILN_TOKEN", "KILN_DATABASE_URL", "KILN_REDIS_URL"} {
		_ = os.Unsetenv(name)
	}
	goleak.VerifyTestMain(m)
}

// plainHTTP keeps no connection. Closing any httptest server closes the default client's, under the tests that run beside it.
var plainHTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// inProcess runs a command line without the program around it.
func inProcess(t *testing.T, stdin string, args ...string) kilntest.Output {
	var stdout, stderr strings.Builder
	code := execute(t.Context(), &term.Terminal{Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr}, args)
	return kilntest.Output{Code: code, Stdout: stdout.String(), Stderr: stderr.String()}
}

// expect checks an exit code, and that stderr has each of the texts.
func expect(t *testing.T, output kilntest.Output, code int, texts ...string) kilntest.Output {
	t.Helper()
	if output.Code != code {
		t.Fatalf("exit code %d, want %d\n%s%s", output.Code, code, output.Stdout, output.Stderr)
	}
	for _, text := range texts {
		if !strings.Contains(output.Stderr, text) {
			t.Errorf("stderr lacks %q:\n%s", text, output.Stderr)
		}
	}
	return output
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadInputExitsWithTwoBeforeAnyStackStarts(t *testing.T) {
	// No stack could start with this.
	t.Setenv("KILN_AGENT", "/nonexistent")
	const good = `{"language":"python","code":"pass"}` + "\n"
	for _, test := range []struct{ stdin, args, want string }{
		{good + "\n{oops}\n", "run -", "stdin:3: is not valid JSON"},
		{good + `{"language":"python","code":"","stdn":""}`, "run -", `stdin:2: stdn: unknown field; did you mean "stdin"?`},
		{`{"language":"pyhton","code":""}`, "run -", `stdin:1: language: unknown language "pyhton"; did you mean "python"?`},
		{`{"command":["x"],"files":{"../x":""}}`, "run -", `stdin:1: files["../x"]`},
		{`{"command":["x"],"limits":{"pids":9}}`, "run --max-pids 8 -", "stdin:1: limits.pids: 9 is above the maximum of 8"},
		{"", "run -", "holds no job"},
		{"", "run /nonexistent.jsonl", "no such file"},
		{"", "run .", "is a directory"},
		{"", "run", "See `kiln run --help`"},
		{"", "run --backend chroot -", "must be one of"},
		{"", "exec --memory-mb 1.5 x.py", "must be a whole number above 0"},
		{"", "rnu", "run"},
		{"", "tenant frob", "unknown command"},
		{"", "migrate --audit-retention -1h", "must be above 0"},
		{"", "up --audit-retention -1h", "must be above 0"},
		{"", "completion bsh", "unknown command"},
		{"", "mcp --root /nonexistent", "--root: "},
		{"", "mcp --root main.go", "not a directory"},
		{good, "submit -", "KILN_URL is not set"},
		{good, "submit --url localhost:80 --token x -", "must look like http://"},
		{"", "serve", "KILN_DATABASE_URL is not set"},
	} {
		t.Run(test.args, func(t *testing.T) {
			if output := expect(t, inProcess(t, test.stdin, strings.Fields(test.args)...), exit.CodeBadInput, test.want); output.Stdout != "" {
				t.Errorf("stdout has %q", output.Stdout)
			}
		})
	}
}

func TestAVariableSetsItsFlagAndTheFlagWins(t *testing.T) {
	const job = `{"command":["x"],"limits":{"pids":9}}`
	t.Setenv("KILN_MAX_PIDS", "7")
	expect(t, inProcess(t, job, "run", "-"), exit.CodeBadInput, "maximum of 7")
	expect(t, inProcess(t, job, "run", "--max-pids=8", "-"), exit.CodeBadInput, "maximum of 8")
	t.Setenv("KILN_MAX_PIDS", "many")
	expect(t, inProcess(t, job, "run", "-"), exit.CodeBadInput, "KILN_MAX_PIDS")
}

var exampleCall, quoted = regexp.MustCompile(`(?m)(?:^ +|\(|\| |sudo )kiln ([^\n#|&<>)]*)`), regexp.MustCompile(`'[^']*'`)

func TestHelpHasExamplesThatParseAndShowsNoSecret(t *testing.T) {
	t.Setenv("KILN_TOKEN", "hunter2")
	t.Setenv("KILN_DATABASE_URL", "hunter2")
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		help := expect(t, inProcess(t, "", append(strings.Fields(cmd.CommandPath())[1:], "--help")...), 0).Stdout
		if strings.Contains(help, "hunter2") || !strings.Contains(help, "Examples:") {
			t.Errorf("the help of %s is:\n%s", cmd.CommandPath(), help)
		}
		for _, example := range exampleCall.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1) {
			called, rest, err := newRootCommand(&term.Terminal{}).Find(strings.Fields(quoted.ReplaceAllString(example[1], "quoted")))
			if err == nil {
				err = called.ParseFlags(rest)
			}
			if err == nil {
				err = called.ValidateArgs(called.Flags().Args())
			}
			if err != nil {
				t.Errorf("the example %q: %v", example[0], err)
			}
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRootCommand(&term.Terminal{}))
	for _, args := range [][]string{{"completion", "bash"}, {"version"}, {"--version"}} {
		if output := expect(t, inProcess(t, "", args...), 0); !strings.Contains(output.Stdout, "kiln") {
			t.Errorf("%s printed %q", args, output.Stdout)
		}
	}
}
