package jobs_test

import (
	"errors"
	"slices"
	"testing"

	"example.com/kiln/jobs"
)

func TestRootAndADiskNeedMoreThanDocker(t *testing.T) {
	rules := jobs.Rules{Floor: jobs.IsolationDocker}
	for _, test := range []struct {
		job        jobs.Job
		root, disk bool
		isolation  jobs.Isolation
	}{
		{jobs.Job{User: "job", Writable: []string{"/etc"}}, false, false, jobs.IsolationDocker},
		{jobs.Job{User: "nobody"}, true, false, jobs.IsolationGVisor},
		{jobs.Job{Writable: []string{"/etc", "//"}}, false, true, jobs.IsolationGVisor},
		{jobs.Job{User: "0", Isolation: jobs.IsolationFirecracker}, true, false, jobs.IsolationFirecracker},
	} {
		test.job.Command = []string{"true"}
		got, err := rules.Resolve(test.job)
		if err != nil || got.NeedsRoot() != test.root || got.HasDisk() != test.disk || !got.Isolation.Meets(test.isolation) || !test.isolation.Meets(got.Isolation) {
			t.Errorf("%+v: got %+v, %v", test, got, err)
		}
		if test.disk && !slices.Equal(got.Writable, []string{"/"}) {
			t.Errorf("writable is %q", got.Writable)
		}
	}
}

func TestOnlyASandboxOfRootLetsAStepNameItsUser(t *testing.T) {
	const refused = "refused"
	for _, test := range []struct{ opened, step, want string }{
		{"", "", ""},
		{"", "job", "job"},
		{"", "root", refused},
		{"ada", "", "ada"},
		{"ada", "ada", "ada"},
		{"ada", "job", refused},
		{"root", "", "root"},
		{"root", "job", "job"},
		{"0", "ada", "ada"},
		{"root", "a:b", refused},
	} {
		sandbox, err := jobs.Rules{}.ResolveSandbox(jobs.Job{User: test.opened})
		if err != nil {
			t.Fatal(err)
		}
		step, err := jobs.Rules{}.ResolveStep(sandbox, jobs.Job{Command: []string{"id"}, User: test.step})
		if fault, ok := errors.AsType[*jobs.FieldError](err); ok && fault.Field == "user" {
			step.User, err = refused, nil
		}
		if err != nil || step.User != test.want {
			t.Errorf("%+v: got %q, %v", test, step.User, err)
		}
	}
}
