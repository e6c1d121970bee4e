package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/cmd/kiln/internal/term"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

// sleeper asks for more memory than any other sandbox has, so that a test can find its own.
const (
	sleeper       = `{"language":"bash","code":"sleep 600","limits":{"wall_seconds":600,"memory_mb":3000}}` + "\n"
	sleeperMemory = 3000 << 20
)

func parseLines[T any](t *testing.T, text string) []T {
	t.Helper()
	var values []T
	for line := range strings.Lines(text) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		values = append(values, value)
	}
	return values
}

func outcomes(results []jobs.Result) []string {
	var words []string
	for _, result := range results {
		words = append(words, term.Outcome(&result))
	}
	return words
}

// private returns a command with no server, all of whose files land beneath dir.
func private(t *testing.T, dir string, args ...string) kilntest.Command {
	kilntest.NeedSandboxes(t)
	return kilntest.Command{Args: args, Env: []string{"TMPDIR=" + dir, "KILN_GVISOR_DIR=" + filepath.Join(dir, "state")}}
}

func expectNothingLeft(t *testing.T, traces kilntest.Traces, dir string) {
	t.Helper()
	if left := append(traces.Left(), kilntest.LeftIn(t, dir)...); len(left) > 0 {
		t.Errorf("left behind:\n%s", strings.Join(left, "\n"))
	}
}

func TestPrivateRunsSideBySide(t *testing.T) {
	t.Parallel()
	dir, artifacts := kilntest.TempDir(t), t.TempDir()
	demo := private(t, dir, "run", "../../examples/demo.jsonl").Start(t)
	collector := private(t, dir, "run", "--check", "--artifacts", artifacts, "../../examples/artifacts.jsonl").Start(t)

	results := parseLines[jobs.Result](t, expect(t, demo.Wait(), 0, "6 jobs in", "2 passed, 1 failed", "wrong answer").Stdout)
	if diff := cmp.Diff([]string{"passed", "failed", "passed", "timeout", "runtime_error", "ok"}, outcomes(results)); diff != "" {
		t.Error(diff)
	}
	results = parseLines[jobs.Result](t, expect(t, collector.Wait(), 0).Stdout)
	if words, err := os.ReadFile(filepath.Join(artifacts, results[0].ID, "out/words.txt")); !strings.Contains(string(words), "2 fire") {
		t.Errorf("the artifact is %q, %v", words, err)
	}
	expectNothingLeft(t, kilntest.Traces{}, dir)
}

func TestCtrlCLeavesNothingOfAPrivateRun(t *testing.T) {
	t.Parallel()
	dir := kilntest.TempDir(t)
	run := private(t, dir, "run", "-").WithStdin(strings.Repeat(sleeper, 5)).Start(t)
	run.SandboxTraces(sleeperMemory)
	traces := run.Traces()
	run.CtrlC()
	expect(t, run.Wait(), exit.CodeInterrupted, "Cancelled batch")
	expectNothingLeft(t, traces, dir)
}

func TestTheNextRunClearsUpAfterAKilledOne(t *testing.T) {
	t.Parallel()
	dir := kilntest.TempDir(t)
	run := private(t, dir, "run", "-").WithStdin(sleeper).Start(t)
	run.SandboxTraces(sleeperMemory)
	traces := run.Traces()
	run.Kill()
	expect(t, private(t, dir, "run", "--check", "-").WithStdin(`{"command":["false"]}`).Run(t), exit.CodeFailure, "runtime_error")
	expectNothingLeft(t, traces, dir)
}

func TestCommandsAgainstAServer(t *testing.T) {
	t.Parallel()
	stack := kilntest.Up(t, "--slots", "2", "--max-wall-seconds", "700")

	t.Run("results come in input order", func(t *testing.T) {
		output := stack.Command("run", "-").WithStdin(`{"name":"slow","command":["sleep","0.5"]}` + "\n" + `{"name":"quick","command":["true"]}`).Run(t)
		if results := parseLines[jobs.Result](t, expect(t, output, 0).Stdout); len(results) != 2 || results[0].Name != "slow" || results[1].Name != "quick" {
			t.Errorf("got %s", output.Stdout)
		}
	})

	t.Run("a table says what each job did", func(t *testing.T) {
		output := expect(t, stack.Command("run", "--table", "-").WithStdin(
			`{"name":"greeter","command":["echo","hello"]}`+"\n"+`{"name":"crasher","language":"python","code":"1 / 0"}`).Run(t), 0, "2 jobs in")
		want := regexp.MustCompile(`^NAME .*\ngreeter +ok +\d+ ms +It printed "hello"\.\ncrasher +runtime_error .*ZeroDivisionError.*\n$`)
		if !want.MatchString(output.Stdout) || strings.Contains(output.Stderr, "crasher") {
			t.Errorf("got %+v", output)
		}
	})

	t.Run("a refusal names the line and admits nothing", func(t *testing.T) {
		before := stack.Command("status", "--json").Run(t).Stdout
		file := writeFile(t, "jobs.jsonl", sleeper+"\n"+`{"command":["true"],"limits":{"wall_seconds":701}}`)
		expect(t, stack.Command("run", file).Run(t), exit.CodeBadInput, file+":3: limits.wall_seconds: 701 is above the maximum of 700")
		if after := stack.Command("status", "--json").Run(t).Stdout; after != before {
			t.Errorf("the batches are now %s", after)
		}
	})

	t.Run("a wrong key", func(t *testing.T) {
		expect(t, stack.Command("run", "--token", "wrong", "-").WithStdin(sleeper).Run(t), exit.CodeFailure, "key")
	})

	t.Run("exec", func(t *testing.T) {
		program := writeFile(t, "main.py", "import os, sys\nsys.stdout.buffer.write(b'\\xff' + input().encode())\nprint(sys.argv[1:], os.environ['A'], file=sys.stderr)\nsys.exit(7)")
		output := stack.Command("exec", "-e", "A=b,c", program, "--help", "x y").WithStdin("in\n").Run(t)
		if diff := cmp.Diff(kilntest.Output{Code: 7, Stdout: "\xffin", Stderr: "['--help', 'x y'] b,c\n"}, output); diff != "" {
			t.Error(diff)
		}
		expect(t, stack.Command("exec", "--wall-seconds", "0.2", writeFile(t, "a.sh", "sleep 600")).Run(t), exit.CodeTimeout, "timeout")
		expect(t, stack.Command("exec", writeFile(t, "a.sh", "kill -SEGV $$")).Run(t), 128+11, "SIGSEGV")
		expect(t, stack.Command("exec", writeFile(t, "a.txt", "")).Run(t), exit.CodeBadInput, "--language")
	})

	t.Run("asynchronous commands", func(t *testing.T) {
		submit := stack.Command("submit", "--idempotency-key", "k", "-").WithStdin(`{"name":"n\u001b[2J","command":["echo","1"],"expected_stdout":"1"}`)
		batch := strings.TrimSpace(expect(t, submit.Run(t), 0).Stdout)
		if again := strings.TrimSpace(submit.Run(t).Stdout); again != batch {
			t.Errorf("the same key gave %s and %s", batch, again)
		}
		job := parseLines[jobs.Result](t, expect(t, stack.Command("results", "--json", batch).Run(t), 0).Stdout)[0].ID
		for args, want := range map[string]string{
			"status": batch, "status --wait " + batch: "1 of 1", "status " + job: "passed", "status --json " + job: `"stdout":"1\n"`,
			"results " + batch: `n\x1b[2J`, "results --order finished " + batch: job, "results --no-wait " + batch: job, "results " + job: "passed",
			"audit " + job: "finished", "audit --json " + batch: `"kind":"claimed"`, "cancel " + job: "passed",
		} {
			if output := expect(t, stack.Command(strings.Fields(args)...).Run(t), 0); !strings.Contains(output.Stdout, want) {
				t.Errorf("%s lacks %q:\n%s", args, want, output.Stdout)
			}
		}
		for _, id := range []string{"nonsense", "."} {
			expect(t, stack.Command("status", id).Run(t), exit.CodeBadInput, "no batch or job")
		}
	})

	t.Run("cancel removes a running job's sandbox", func(t *testing.T) {
		batch := strings.TrimSpace(expect(t, stack.Command("submit", "-").WithStdin(sleeper).Run(t), 0).Stdout)
		traces := stack.SandboxTraces(sleeperMemory)
		expect(t, stack.Command("cancel", batch).Run(t), 0)
		if got := outcomes(parseLines[jobs.Result](t, stack.Command("results", "--json", batch).Run(t).Stdout)); !cmp.Equal(got, []string{"cancelled"}) {
			t.Errorf("got %s", got)
		}
		kilntest.Eventually(t, "the sandbox is gone", func() bool { return len(traces.Left()) == 0 })
	})

	t.Run("Ctrl-C cancels the batch", func(t *testing.T) {
		run := stack.Command("run", "--name", "interrupted", "-").WithStdin(`{"command":["true"]}` + "\n" + strings.Repeat(sleeper, 9)).Start(t)
		kilntest.Eventually(t, "the first result is printed", func() bool { return run.Stdout() != "" || run.Exited() })
		run.CtrlC()
		expect(t, run.Wait(), exit.CodeInterrupted)
		batch := parseLines[jobs.BatchStatus](t, stack.Command("status", "--json", "--limit", "1").Run(t).Stdout)[0]
		if batch, err := stack.Client.WaitBatch(t.Context(), batch.ID); err != nil || batch.Name != "interrupted" || batch.Statuses[jobs.StatusCancelled] != 9 {
			t.Errorf("got %+v, %v", batch, err)
		}
	})

	expect(t, stack.Stop(), 0)
	expectNothingLeft(t, kilntest.Traces{}, stack.StateDir)
}

func TestABatchOverTheTenantsCapFailsAtOnce(t *testing.T) {
	stack := kilntest.Up(t, "--slots", "0")
	stdoutOf(t, stack.Command("tenant", "update", "default", "--max-queued", "2"))
	const job = `{"command": ["true"]}` + "\n"
	if output := expect(t, stack.Command("run", "-").WithStdin(job+job+job).Run(t), exit.CodeBadInput, "send smaller batches"); strings.Contains(output.Stderr, "trying again") {
		t.Errorf("it was sent again:\n%s", output.Stderr)
	}
	// One that only has to wait for capacity is no fault of the caller's.
	stdoutOf(t, stack.Command("submit", "-").WithStdin(job))
	expect(t, stack.Command("run", "--retry-for", "1ms", "-").WithStdin(job+job).Run(t), exit.CodeFailure, "try again later")
}
