package jobs

import (
	"errors"
	"testing"
)

func TestHeldSandboxesAndStepsRefuseEachOthersFields(t *testing.T) {
	languages, err := LoadLanguages("")
	if err != nil {
		t.Fatal(err)
	}
	rules := Rules{Languages: languages, Maximums: Limits{TotalSeconds: 900}}
	held, err := rules.ResolveSandbox(Job{Language: "py", Limits: Limits{MemoryMB: 256, WallSeconds: 5}})
	if err != nil || !held.Held() || held.Runs() || held.Limits.TotalSeconds != 900 {
		t.Fatalf("the sandbox is %+v: %v", held, err)
	}
	step := func(job Job) (Job, error) { return rules.ResolveStep(held, job) }
	longer, err := step(Job{Code: Text("1"), Limits: Limits{WallSeconds: 50}})
	if err != nil || longer.Language != "python" || longer.Limits.MemoryMB != 256 || longer.Limits.CPUSeconds != 50 {
		t.Errorf("the step is %+v: %v", longer, err)
	}

	for _, refused := range []struct {
		resolve     func(Job) (Job, error)
		text, field string
	}{
		{rules.Resolve, `{"command":["true"],"idle_seconds":1}`, "idle_seconds"},
		{rules.ResolveSandbox, `{"command":["true"]}`, "command"},
		{rules.ResolveSandbox, `{"idle_seconds":901}`, "idle_seconds"},
		{rules.ResolveSandbox, `{"limits":{"total_seconds":901}}`, "limits.total_seconds"},
		{rules.Resolve, `{"file":{"op":"read","path":"a"}}`, "file"},
		{rules.ResolveSandbox, `{"file":{"op":"read","path":"a"}}`, "file"},
		{step, `{"file":{"op":"append","path":"a"}}`, "file.op"},
		{step, `{"file":{"op":"read"}}`, "file.path"},
		{step, `{"file":{"op":"read","path":"a\u0000"}}`, "file.path"},
		{step, `{"file":{"op":"write","path":"a"}}`, "file.content"},
		{step, `{"file":{"op":"read","path":"a","content":""}}`, "file.content"},
		{step, `{"file":{"op":"read","path":"a"},"command":["true"]}`, "command"},
		{step, `{"file":{"op":"read","path":"a"},"files":{"a":""}}`, "files"},
		{step, `{}`, "code"},
		{step, `{"files":{"a":""},"expected_stdout":""}`, "code"},
		{step, `{"files":{"a":""},"workdir":"/usr"}`, "workdir"},
		{step, `{"code":"","network":{"allow":["example.com"]}}`, "network"},
		{step, `{"code":"","image":"other"}`, "image"},
		{step, `{"code":"","limits":{"memory_mb":512}}`, "limits.memory_mb"},
	} {
		job, err := Parse([]byte(refused.text))
		if err == nil {
			_, err = refused.resolve(job)
		}
		if fault, ok := errors.AsType[*FieldError](err); !ok || fault.Field != refused.field {
			t.Errorf("%s: got %v, want a fault in %s", refused.text, err, refused.field)
		}
	}
}
