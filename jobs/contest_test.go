package jobs_test

import (
	"strings"
	"testing"

	"example.com/kiln/jobs"
)

func TestBadContestJobsAreRefused(t *testing.T) {
	const judge, inA = `{"language": "bash", "code": "true"`, `"cases": [{"group": "a"}], `
	rules := rules(t)
	for fields, want := range map[string]string{
		`"checker": {"language": "cpp", "code": "#include \"testlib.h\""}`:       `checker.protocol: must be "testlib"`,
		`"checker": {"language": "cpp", "code": "\n registerTestlibCmd(c, v);"}`: `checker.protocol: must be "testlib"`,
		`"interactor": {"language": "cpp", "code": "# include <a/testlib.h>"}`:   `interactor.protocol: must be "testlib"`,

		`"checker": ` + judge + `, "protocol": "icpc"}`:              "checker.protocol: ",
		`"checker": ` + judge + `, "files": {"../a": ""}}`:           `checker.files["../a"]: `,
		`"checker": ` + judge + `, "limits": {"memory_mb": 999999}}`: "checker.limits.memory_mb: 999999 is above",
		`"checker": ` + judge + `}, "interactor": ` + judge + `}`:    "checker: can go only with",
		`"interactor": ` + judge + `}, "tests": ""`:                  "tests: cannot go with interactor",
		`"interactor": ` + judge + `}, "case_process": "shared"`:     "case_process: ",
		`"groups": [{"name": "a"}]`:                                  "groups: needs cases",
		inA + `"groups": [{"name": "a"}, {"name": "a"}]`:             "groups[1].name: ",
		inA + `"groups": [{"name": "a"}, {"name": "b"}]`:             "groups[1]: has no case",
		inA + `"groups": [{"name": "a", "weight": -1}]`:              "groups[0].weight: ",
		inA + `"name": ""`:                  `cases: name the group "a"`,
		`"tolerance_kind": "absolute"`:      "tolerance_kind: needs tolerance",
		`"cases": [{"also_expected": [1]}]`: "cases[0].also_expected: needs expected",
		`"cases": [{"weight": 1}]`:          "cases[0].weight: unknown field; the fields are name, group,",
		`"weight": 1`:                       "weight: unknown field, and like none",
		`"checker": {"language": "cobol", "code": "IDENTIFICATION"}`:     `checker.language: unknown language "cobol"; the languages are`,
		`"checker": {"language": "cpp", "code": "", "protoxol": "kiln"}`: `checker.protoxol: unknown field; did you mean "protocol"?`,
	} {
		if _, err := resolve(rules, python+fields+"}"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", fields, err, want)
		}
	}
}

func TestACheckerMayMentionTestlib(t *testing.T) {
	if _, err := resolve(rules(t), python+`"checker": {"language": "cpp", "code": "// No need to #include \"testlib.h\""}}`); err != nil {
		t.Error(err)
	}
}

func TestAGroupWhoseCasesWereNeverReadEarnsNothing(t *testing.T) {
	var outcome jobs.Outcome
	if outcome.ScoreGroups([]jobs.Group{{Name: "a"}, {Name: "b", PerCase: true}}, nil); *outcome.Score != 0 {
		t.Errorf("the score is %v", *outcome.Score)
	}
}
