package eval

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

func TestACodeListCannotMultiplyItsOtherFieldsWithoutBound(t *testing.T) {
	record := func(items int) []byte {
		return []byte(`{"question_id": "q", "note": "` + strings.Repeat("x", 1<<20) + `", "code_list": [""` + strings.Repeat(`,""`, items-1) + `]}`)
	}
	if samples, err := ParseSamples(record(1000), 0); err != nil || len(samples) != 1000 {
		t.Errorf("below the limit: %d samples, %v", len(samples), err)
	}
	if _, err := ParseSamples(record(1025), 0); err == nil || !strings.Contains(err.Error(), "1024 MiB") {
		t.Errorf("past the limit: %v", err)
	}
}

func TestSampleForms(t *testing.T) {
	const null = "The completion is null."
	p := problemOf(t, `{"task_id": 1, "test_list": ["assert f()"]}`, Options{})
	for record, want := range map[string]string{
		`{"task_id": 1, "response": "<think>no</think>´´´\na\n´´´"}`:                                                                                   "1:a",
		`{"task_id": 1, "completion": "´´´\na\n´´´"}`:                                                                                                  "1:´´´\na\n´´´",
		`{"task_id": 1, "completions": ["´´´\na\n´´´", null, "b"]}`:                                                                                    "1:a 1:" + null + " 1:b",
		`{"task_id": 1, "completion": null}`:                                                                                                           "1:" + null,
		`{"task_id": 1, "completion": [{"role": "assistant", "content": "a"}]}`:                                                                        "1:a",
		`{"task_id": 1, "messages": [{"role": "user", "content": "q"}]}`:                                                                               "1:" + null,
		`{"task_id": 1, "messages": [{"role": "assistant", "content": "a"}, {"role": "assistant", "content": "b"}, {"role": "user", "content": "q"}]}`: "1:b",
		`{"task_id": 1, "response": {"content": [{"type": "thinking", "text": "no"}, {"type": "text", "text": "a"}]}}`:                                 "1:a",
		`{"x": ["a", "b"], "y": ["c"]}`:                                                                                                                "x:a x:b y:c",
		`{"raw_generations": {"x": ["a"]}, "pass_at_1": 1}`:                                                                                            "x:a",
		`["a", "b"]`:                              "#5:a #5:b",
		`{"task_id": 1, "response": 3}`:           "response: must be a string, null or chat messages",
		`{"task_id": 1, "completions": ["a", 3]}`: "completions: item 2: must be a string, null or chat messages",
		`{"completions": ["a"]}`:                  "task_id is missing",
	} {
		samples, err := ParseSamples([]byte(ticks(record)), 5)
		var got []string
		for _, sample := range samples {
			prepared := p.Prepare(&sample, Options{})
			got = append(got, cmp.Or(sample.TaskID, fmt.Sprint("#", sample.Position))+":"+strings.TrimSpace(prepared.Program)+prepared.Failure)
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, " ") != ticks(want) {
			t.Errorf("%s: got %q, want %q", record, got, want)
		}
	}
}

func TestTheCodeInAResponse(t *testing.T) {
	const f, mbpp = "def f(): return g(pi)\n", `{"test_list": ["assert f()"]}`
	fenced := func(blocks ...string) string {
		return "So:\n```python\n" + strings.Join(blocks, "```\nThen:\n```python\n") + "```\n"
	}
	for name, c := range map[string]struct{ problem, response, want string }{
		"answer tags after prose": {mbpp, "It's easy.\n<answer>\n" + f + "</answer>\nDone.", f},
		"a fence in answer tags":  {mbpp, "<answer>" + fenced(f) + "</answer>" + fenced("def f(): 0\n"), f},
		"a tag in a literal":      {mbpp, "x = '<answer>a</answer>'\n", "x = '<answer>a</answer>'"},
		"an end-of-text token":    {mbpp, f + "<|endoftext|>def f(): 0", f},
		"a last token":            {mbpp, f + "</s><pad>", f},
		"a token in a literal":    {mbpp, "x = '<|im_end|>'\n", "x = '<|im_end|>'"},
		"helpers in earlier blocks": {mbpp, fenced("from math import pi\nimport os\n", "def g(x): return h(x)\ndef h(x): return x\n", f),
			"from math import pi\ndef g(x): return h(x)\ndef h(x): return x\n" + f},
		"a draft is no helper":     {mbpp, fenced("def f(): 0\npi = 3\nprint(f())\n", f), f},
		"a later example":          {mbpp, fenced(f, "print(f())\n"), f},
		"an example after stdin":   {appsProblem, fenced("print(input())\n", "print('1')\n"), "print(input())"},
		"a later block calls main": {appsProblem, fenced("def main(): input()\n", "main()\n"), "def main(): input()\nmain()"},
	} {
		got := problemOf(t, c.problem, Options{}).Prepare(&Sample{Code: c.response, chat: true}, Options{}).Program
		if strings.TrimSpace(got) != strings.TrimSpace(c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
