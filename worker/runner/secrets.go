package runner

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// secrets holds the values to keep out of all that a run leaves behind, longest first.
type secrets [][]byte

const masked = "***"

func secretsOf(job *jobs.Job) secrets {
	var all secrets
	sets := []map[string]string{job.Secrets}
	if job.Setup != nil {
		sets = append(sets, job.Setup.Secrets)
	}
	for _, set := range sets {
		for _, value := range set {
			// A key read from a file ends in a line break that the job may well strip.
			if trimmed := bytes.TrimSpace([]byte(value)); len(trimmed) > 0 {
				all = append(all, trimmed)
			}
		}
	}
	slices.SortFunc(all, func(a, b []byte) int { return cmp.Compare(len(b), len(a)) })
	return all
}

// maxHeldSecretBytes bounds the secrets that a held sandbox gathers from its steps.
const maxHeldSecretBytes = 1 << 20

// rememberSecrets adds a step's secrets to those that are masked in every later step, since
// one may linger in a file or a variable. If they do not fit, it returns the step's refusal.
func (h *holder) rememberSecrets(job *jobs.Job) (refusal Run, ok bool) {
	all := slices.Concat(h.secrets, secretsOf(job))
	slices.SortFunc(all, func(a, b []byte) int { return cmp.Or(cmp.Compare(len(b), len(a)), bytes.Compare(a, b)) })
	all = slices.CompactFunc(all, bytes.Equal)
	if len(bytes.Join(all, nil)) > maxHeldSecretBytes {
		step := &attempt{judged: job.Judged()}
		step.endEarly(&earlyEnd{jobs.StatusSetupError, "The secrets of a sandbox and all its steps may have 1 MiB together."})
		return step.run, false
	}
	h.secrets = all
	return Run{}, true
}

func (s secrets) appearIn(texts ...[]byte) bool {
	return slices.ContainsFunc(s, func(secret []byte) bool {
		return slices.ContainsFunc(texts, func(text []byte) bool { return bytes.Contains(text, secret) })
	})
}

func (s secrets) mask(data []byte) []byte {
	for _, secret := range s {
		if bytes.Contains(data, secret) {
			data = bytes.ReplaceAll(data, secret, []byte(masked))
		}
	}
	return data
}

func (s secrets) maskText(text string) string {
	if len(s) == 0 {
		return text
	}
	return jobs.AsText(s.mask([]byte(text)))
}

// pending returns the length of the longest end of data that could be the start of a secret.
func (s secrets) pending(data []byte) int {
	longest := 0
	for _, secret := range s {
		for n := min(len(secret)-1, len(data)); n > longest; n-- {
			if bytes.HasPrefix(secret, data[len(data)-n:]) {
				longest = n
			}
		}
	}
	return longest
}

// maskStream also masks a secret that the end of a cut stream has split.
func (s secrets) maskStream(data []byte, cut bool) []byte {
	data = s.mask(data)
	if n := s.pending(data); cut && n > 0 {
		return slices.Concat(data[:len(data)-n], []byte(masked))
	}
	return data
}

func (s secrets) maskExecution(execution *jobs.Execution) {
	cut := execution.Truncated
	execution.SetOutput(s.maskStream(execution.StdoutBytes(), cut), s.maskStream(execution.StderrBytes(), cut))
	execution.Message = s.maskText(execution.Message)
}

func (s secrets) maskCase(result *jobs.CaseResult) {
	if len(s) == 0 {
		return
	}
	s.maskExecution(&result.Execution)
	if result.Returned = s.mask(result.Returned); !jsontext.Value(result.Returned).IsValid() {
		result.Returned = nil
	}
}

// maskRun masks all but the cases, artifacts and events, which were masked as they were made.
func (s secrets) maskRun(run *Run) {
	if len(s) == 0 {
		return
	}
	outcome := &run.Outcome
	s.maskExecution(&outcome.Execution)
	outcome.CompileOutput = jobs.AsText(s.maskStream([]byte(outcome.CompileOutput), outcome.Truncated))
	outcome.SetupOutput = s.maskText(outcome.SetupOutput)
	if outcome.Report == nil {
		return
	}
	for i := range outcome.Report.Tests {
		test := &outcome.Report.Tests[i]
		for _, text := range []*string{&test.ID, &test.Name, &test.Classname, &test.File, &test.Message} {
			*text = s.maskText(*text)
		}
	}
}

// maskLive wraps follow so that it holds back what could be the start of a secret. flush ends
// the streams as maskStream would, so that they match the result.
func (s secrets) maskLive(follow func(sandbox.Stream, []byte)) (wrapped func(sandbox.Stream, []byte), flush func(cut bool)) {
	if len(s) == 0 || follow == nil {
		return follow, func(bool) {}
	}
	held := map[sandbox.Stream][]byte{}
	wrapped = func(stream sandbox.Stream, data []byte) {
		data = s.mask(slices.Concat(held[stream], data))
		sure := len(data) - s.pending(data)
		if held[stream] = data[sure:]; sure > 0 {
			follow(stream, data[:sure])
		}
	}
	return wrapped, func(cut bool) {
		for stream, rest := range held {
			if len(rest) > 0 {
				follow(stream, s.maskStream(rest, cut))
			}
		}
	}
}
