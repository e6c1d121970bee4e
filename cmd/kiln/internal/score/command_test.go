package score

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"example.com/kiln/client"
	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestExamples(t *testing.T) {
	stack, out := kilntest.Up(t), filepath.Join(t.TempDir(), "results.jsonl")
	for _, c := range []struct {
		problems, samples, flag, score, result string
	}{
		{"problems.jsonl", "samples.jsonl", "-k=1,2", `{"pass@1":0.75,"pass@2":1.0,"problems":2,"samples":4,"passed":3,`, "IndexError"},
		{"problems.jsonl", "chat-samples.jsonl", "--strip-fences", `{"pass@1":1.0,"problems":2,`, `"result":"passed","passed":true`},
		{"contest-problems.jsonl", "contest-samples.json", "-k=1,2", `{"pass@1":0.5,"pass@2":1.0,`, `expected \"4\", got \"6.0\"`},
	} {
		const dir = "../../../../examples/eval/"
		output := stack.Command("eval", "--problems", dir+c.problems, "--samples", dir+c.samples, "--out", out, c.flag).Run(t)
		results, _ := os.ReadFile(out)
		if output.Code != 0 || !strings.HasPrefix(output.Stdout, c.score) || !strings.Contains(string(results), c.result) {
			t.Errorf("%s: %+v\n%s", c.samples, output, results)
		}
		if _, err := os.Stat(out + ".partial"); err == nil {
			t.Error("the journal is left behind")
		}
	}

	deep := stack.Command("eval",
		"--problems", writeFile(t, "p", `{"question_id": "q", "public_test_cases": [{"input": "20000", "output": "20000"}, {"input": "1", "output": "1"}]}`),
		"--samples", writeFile(t, "s", `{"question_id": "q", "code_list": ["@cache\ndef f(n): return n and 1 + max(f(m) for m in [n - 1])\nprint(f(int(input())))",
			"import threading\n@cache\ndef f(n): return n and 1 + f(n - 1)\nsys.setrecursionlimit(2**31 - 1)\nthreading.Thread(target=lambda: print(f(int(input())))).start()"]}`),
	).Run(t)
	if !strings.HasPrefix(deep.Stdout, `{"pass@1":1.0,`) {
		t.Errorf("with deep recursion through C: %+v", deep)
	}

	if output := stack.Command("tenant", "update", "default", "--max-queued", "2").Run(t); output.Code != 0 {
		t.Fatalf("%+v", output)
	}
	capped := stack.Command("eval", "--problems", writeFile(t, "p", addProblem), "--samples", writeFile(t, "s", strings.Repeat(addSample, 5))).Run(t)
	if capped.Code != 0 || !strings.Contains(capped.Stdout, `"samples":5,"passed":5,`) {
		t.Errorf("with more samples than may be queued: %+v", capped)
	}

	output := stack.Command("eval", "--problems", writeFile(t, "p", addProblem), "--samples", writeFile(t, "s", `{"task_id": "T/9", "completion": ""}`)).Run(t)
	if output.Code != 2 || !strings.Contains(output.Stderr, `"T/9"`) {
		t.Errorf("an unknown id: %+v", output)
	}
}

func TestResume(t *testing.T) {
	stack := kilntest.Up(t, "--slots", "2") // One for the sample that never ends, whenever it starts.
	samples := func(last string) string {
		return strings.Repeat(addSample+"\n", 3) + fmt.Sprintf(`{"task_id": "T/1", "completion": %q}`, last)
	}
	path := writeFile(t, "samples", samples("    __import__('time').sleep(600)"))
	command := stack.Command("eval", "--problems", writeFile(t, "problems", addProblem), "--samples", path, "--timeout", "600")
	list := func(filter client.JobFilter) (results []jobs.Result) {
		for result, err := range stack.Client.Jobs(t.Context(), filter) {
			if err != nil {
				t.Fatal(err)
			}
			results = append(results, result)
		}
		return results
	}
	waitFor := func(total, done int) {
		kilntest.Eventually(t, fmt.Sprintf("%d of %d jobs are done", done, total), func() bool {
			return len(list(client.JobFilter{})) == total && len(list(client.JobFilter{State: jobs.StateDone})) == done
		})
	}

	// After kill -9 the batch goes on, and the next run takes it up. Its cancelled job runs again.
	first := command.Start(t)
	waitFor(4, 3)
	kilntest.Eventually(t, "the batch is in the journal", func() bool {
		journal, _ := os.ReadFile(path + "_results.jsonl.partial")
		return strings.Contains(string(journal), `"batch"`)
	})
	first.Kill()
	cancelLast := func() {
		if _, err := stack.Client.Cancel(t.Context(), list(client.JobFilter{})[0].ID); err != nil {
			t.Fatal(err)
		}
	}
	cancelLast()
	second := command.Start(t)
	waitFor(5, 4)
	cancelLast()
	if output := second.Wait(); output.Code != 1 || !strings.HasPrefix(output.Stdout, `{"pass@1":1.0,"problems":1,"samples":4,"passed":3,"unscored":1,`) {
		t.Errorf("with a sample that was not scored: %+v", output)
	}

	third := command.Start(t)
	waitFor(6, 5)
	kilntest.Eventually(t, "the batch is in the journal", func() bool {
		journal, _ := os.ReadFile(path + "_results.jsonl.partial")
		return strings.Count(string(journal), `"batch"`) == 3
	})
	third.CtrlC()
	if output := third.Wait(); output.Code != 130 {
		t.Errorf("after Ctrl-C: %+v", output)
	}
	waitFor(6, 6)

	if err := os.WriteFile(path, []byte(samples("    return 0")), 0o600); err != nil {
		t.Fatal(err)
	}
	if output := command.Run(t); output.Code != 0 || !strings.HasPrefix(output.Stdout, `{"pass@1":0.75,`) || len(list(client.JobFilter{})) != 7 {
		t.Errorf("after %d jobs: %+v", len(list(client.JobFilter{})), output)
	}
}

func TestAResumedRunSaysWhyItWaits(t *testing.T) {
	samples := writeFile(t, "samples", addSample)
	command := kilntest.Up(t, "--slots", "0").Command("eval", "--problems", writeFile(t, "problems", addProblem), "--samples", samples)
	// The second run submits nothing, so only watching the first one's batch can tell it.
	for range 2 {
		run := command.Start(t)
		kilntest.Eventually(t, "the reason is shown", func() bool { return strings.Contains(run.Stderr(), "Waiting: no worker") })
		run.Kill()
	}
}
