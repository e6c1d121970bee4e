// Package rewards scores a model's completions for a trainer. It makes a batch of them with the code that
// `kiln eval` uses, and turns the batch's results into rewards.
package rewards

import (
	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/eval"
)

// Reward is the score of one sample.
type Reward struct {
	Sample int         `json:"sample" doc:"The sample's place in the request, from 0."`
	Reward *float64    `json:"reward,omitzero" doc:"From 0 to 1. Absent if the sample got no verdict, which is never the sample's fault."`
	JobID  string      `json:"job_id,omitzero"`
	Status jobs.Status `json:"status,omitzero"`
	Cause  string      `json:"cause,omitzero" doc:"The kind of failure, such as wrong_answer or missing_module."`
	Why    string      `json:"why,omitzero"`
}

// label is the metadata of a sample's job. It has all that Of needs besides the result.
type label struct {
	Sample        *int   `json:"sample"`
	Token         string `json:"token,omitzero"`
	PartialCredit bool   `json:"partial_credit,omitzero"`
}

// Of returns the reward for a job that is done. It reports false if the job was not made by Submit.
func Of(result *jobs.Result) (Reward, bool) {
	var labelled label
	if err := json.Unmarshal(result.Metadata, &labelled); err != nil || labelled.Sample == nil {
		return Reward{}, false
	}
	reward := Reward{Sample: *labelled.Sample, JobID: result.ID, Status: result.Status}
	switch result.Verdict {
	case jobs.VerdictPassed:
		reward.Reward = new(1.0)
	case jobs.VerdictFailed:
		reward.Reward, reward.Why = new(0.0), eval.Why(result, nil)
		reward.Cause, _ = eval.Cause(result.Status, reward.Why)
		if labelled.PartialCredit {
			*reward.Reward = eval.Share(result, labelled.Token)
		}
	default:
		reward.Why = result.Message
	}
	return reward, true
}
