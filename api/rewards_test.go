package api_test

import (
	"net/http"
	"strings"
	"testing"
)

// rewardsOf returns a request with these completions of one problem.
func rewardsOf(completions ...string) string {
	return `{"problems":["{\"test_list\":[\"assert x == 1\"]}"],"samples":[{"problem":0,"completion":` +
		strings.Join(completions, `},{"problem":0,"completion":`) + `}]}`
}

func TestARepeatedRequestForRewardsGetsTheSameBatch(t *testing.T) {
	s := newSite(t)
	request := rewardsOf(`"x = 1"`, "null", `"x = 2"`)
	first := s.ok("POST /v1/rewards", request, "Idempotency-Key", "k")
	if again := s.ok("POST /v1/rewards", request, "Idempotency-Key", "k"); again.body != first.body {
		t.Errorf("got %s, and then %s", first.body, again.body)
	}
	batch, _ := first.field("batch_id").(string)
	if len(s.jobsOf(batch)) != 2 || !strings.Contains(first.body, `"sample":1,"reward":0`) {
		t.Errorf("got %s", first.body)
	}
}

func TestABadRequestForRewardsNamesItsField(t *testing.T) {
	s := newSite(t)
	const samples = `"samples":[{"problem":0,"completion":""}]`
	for field, request := range map[string]string{
		"samples":               `{"problems":[],"samples":[]}`,
		"samples[0].problem":    `{"problems":[],` + samples + `}`,
		"samples[1].completion": rewardsOf(`""`, "7"),
		"problems[0]":           `{"problems":[{"blob":"sha256:` + strings.Repeat("0", 64) + `"}],` + samples + `}`,
		"predict":               `{"predict":"both","problems":["{}"],` + samples + `}`,
	} {
		if got := s.call(s.Token, "POST /v1/rewards", request); got.status != http.StatusBadRequest || got.field("field") != field {
			t.Errorf("%s: got %d: %s", field, got.status, got.body)
		}
	}
}
