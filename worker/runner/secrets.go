package runner

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/kiln/internal/mask"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// secrets has the values to keep out of results, artifacts, live output and audit events. Each text is masked
// exactly once, where it enters the outcome, because a secret such as "*" would match the mask itself.
type secrets struct {
	values []string
	set    *mask.Set // It is nil if there are no values.
}

func secretsOf(job *jobs.Job) secrets { return secrets{}.with(job) }

// with returns s together with the secrets of job.
func (s secrets) with(job *jobs.Job) secrets {
	added := slices.Collect(maps.Values(job.Secrets))
	if job.Setup != nil {
		added = slices.AppendSeq(added, maps.Values(job.Setup.Secrets))
	}
	if len(added) == 0 {
		return s
	}
	values := slices.Clone(s.values)
	for _, value := range added {
		if trimmed := strings.TrimSpace(value); trimmed != "" {
			values = append(values, trimmed)
		}
	}
	slices.Sort(values)
	values = slices.Compact(values)
	if len(values) == len(s.values) {
		return s
	}
	return secrets{values, mask.OfSecrets(values)}
}

func (s secrets) size() (bytes int) {
	for _, value := range s.values {
		bytes += len(value)
	}
	return bytes
}

// maskText masks a short text, such as a message or a path. That may make it three times as long.
func (s secrets) maskText(text string) string {
	if s.set == nil {
		return text
	}
	masked, _ := s.set.Apply([]byte(text), false, math.MaxInt)
	return jobs.AsText(masked)
}

// inReply says whether what an entry point returned holds a secret, which JSON may have escaped.
func (s secrets) inReply(reply []byte) bool {
	if s.set == nil {
		return false
	}
	return s.set.In(reply) || jsontext.Value(reply).IsValid() && !bytes.Equal(reply, s.set.ApplyToJSON(reply, len(reply)))
}

// maskOutput masks a run's streams and returned value. Each is truncated if masking takes it past limit bytes.
func (s secrets) maskOutput(result *jobs.CaseResult, limit int) {
	if s.set == nil {
		return
	}
	stdout, stdoutCut := s.set.Apply(result.StdoutBytes(), result.Truncated, limit)
	stderr, stderrCut := s.set.Apply(result.StderrBytes(), result.Truncated, limit)
	result.SetOutput(stdout, stderr)
	result.Truncated = result.Truncated || stdoutCut || stderrCut
	if result.Returned != nil {
		result.Returned = s.set.ApplyToJSON(result.Returned, max(limit, len(result.Returned)))
		result.Truncated = result.Truncated || result.Returned == nil
	}
}

// maskLive wraps follow so that it gets masked output, and at most limit bytes of each stream. Text that could be
// the start of a secret is delayed. flush ends the streams as maskOutput would, so that they match the result.
func (s secrets) maskLive(limit int, follow func(sandbox.Stream, []byte)) (wrapped func(sandbox.Stream, []byte), flush func(cut bool)) {
	if s.set == nil || follow == nil {
		return follow, func(bool) {}
	}
	streams := map[sandbox.Stream]*mask.Stream{}
	for _, name := range []sandbox.Stream{sandbox.Stdout, sandbox.Stderr} {
		bytesLeft := limit
		streams[name] = s.set.Stream(func(masked []byte) {
			masked = masked[:min(len(masked), bytesLeft)]
			bytesLeft -= len(masked)
			if len(masked) > 0 {
				follow(name, slices.Clone(masked))
			}
		})
	}
	wrapped = func(name sandbox.Stream, data []byte) { streams[name].Add(data) }
	return wrapped, func(cut bool) {
		streams[sandbox.Stdout].End(cut)
		streams[sandbox.Stderr].End(cut)
	}
}
