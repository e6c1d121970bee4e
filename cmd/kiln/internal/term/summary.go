package term

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/kiln/cmd/kiln/internal/exit"
	"example.com/kiln/jobs"
)

// maxListed is how many failed jobs a summary names.
const maxListed = 10

// Summary counts the results of a run.
type Summary struct {
	start     time.Time
	total     int
	bad       int
	artifacts int
	statuses  map[jobs.Status]int
	verdicts  map[jobs.Verdict]int
	listed    []badJob
}

type badJob struct{ label, outcome, message string }

// NewSummary returns an empty summary, whose clock starts now.
func NewSummary() *Summary {
	return &Summary{start: time.Now(), statuses: map[jobs.Status]int{}, verdicts: map[jobs.Verdict]int{}}
}

// Add counts a result. fallback labels a job that has no name.
func (s *Summary) Add(result *jobs.Result, fallback string) {
	s.total++
	s.artifacts += len(result.Artifacts)
	s.statuses[result.Status]++
	s.verdicts[result.Verdict]++
	if result.Good() {
		return
	}
	s.bad++
	if s.bad <= maxListed {
		s.listed = append(s.listed, badJob{
			label:   Shorten(Printable(cmp.Or(result.Name, fallback)), 32),
			outcome: Printable(Outcome(result)),
			message: Shorten(Printable(result.Message), 200),
		})
	}
}

// Jobs returns how many results were added.
func (s *Summary) Jobs() int { return s.total }

// Artifacts returns how many files those jobs collected.
func (s *Summary) Artifacts() int { return s.artifacts }

// PrintFailures lists the first failed jobs on stderr.
func (t *Terminal) PrintFailures(s *Summary) {
	labelWidth, outcomeWidth := 0, 0
	for _, job := range s.listed {
		labelWidth, outcomeWidth = max(labelWidth, len([]rune(job.label))), max(outcomeWidth, len(job.outcome))
	}
	for _, job := range s.listed {
		t.Notef("  %-*s  %s  %s", labelWidth, job.label, paint(t.Stderr, red, fmt.Sprintf("%-*s", outcomeWidth, job.outcome)), job.message)
	}
	if more := s.bad - len(s.listed); more > 0 {
		t.Notef("  and %d more", more)
	}
}

// PrintCounts prints one line on stderr that counts all the jobs.
func (t *Terminal) PrintCounts(s *Summary) {
	counts, tone := statusCounts(s.statuses), green
	if verdicts := VerdictCounts(s.verdicts); verdicts != "" {
		counts = verdicts + " (" + counts + ")"
	}
	if s.bad > 0 {
		tone = yellow
	}
	elapsed := time.Since(s.start).Seconds()
	t.Notef("%s in %.1f s, %.1f a second: %s", Plural(s.total, "job"), elapsed, float64(s.total)/elapsed, paint(t.Stderr, tone, Printable(counts)))
}

// Err returns an error if kiln failed to run a job or it was cancelled. With check, any failed job is an error too.
func (s *Summary) Err(check bool) error {
	if s.statuses[jobs.StatusInfraError]+s.statuses[jobs.StatusCancelled] > 0 || check && s.bad > 0 {
		return &exit.Error{Code: exit.CodeFailure}
	}
	return nil
}

// Outcome returns the one word that says most about a job.
func Outcome(result *jobs.Result) string {
	if result.Status == jobs.StatusOK && result.Verdict != "" {
		return string(result.Verdict)
	}
	return cmp.Or(string(result.Status), string(result.State))
}

// VerdictCounts returns text such as "2 passed, 1 failed", or nothing if no job was judged.
func VerdictCounts(verdicts map[jobs.Verdict]int) string {
	passed, failed := verdicts[jobs.VerdictPassed], verdicts[jobs.VerdictFailed]
	if passed+failed == 0 {
		return ""
	}
	return fmt.Sprintf("%d passed, %d failed", passed, failed)
}

// statusCounts returns text such as "5 ok, 1 timeout", with the commonest status first.
func statusCounts(statuses map[jobs.Status]int) string {
	var parts []string
	for _, status := range slices.SortedFunc(maps.Keys(statuses), func(a, b jobs.Status) int {
		return cmp.Or(statuses[b]-statuses[a], cmp.Compare(a, b))
	}) {
		parts = append(parts, fmt.Sprintf("%d %s", statuses[status], status))
	}
	return strings.Join(parts, ", ")
}
