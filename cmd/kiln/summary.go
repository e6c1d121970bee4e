package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/kiln/jobs"
)

// maxListed is how many jobs that went wrong a summary names.
const maxListed = 10

// summary counts the results of a run.
type summary struct {
	start     time.Time
	total     int
	bad       int
	artifacts int
	statuses  map[jobs.Status]int
	verdicts  map[jobs.Verdict]int
	listed    []badJob
}

type badJob struct{ label, outcome, message string }

func newSummary() *summary {
	return &summary{start: time.Now(), statuses: map[jobs.Status]int{}, verdicts: map[jobs.Verdict]int{}}
}

// add counts a result. fallback labels a job that has no name.
func (s *summary) add(result *jobs.Result, fallback string) {
	s.total++
	s.artifacts += len(result.Artifacts)
	s.statuses[result.Status]++
	s.verdicts[result.Verdict]++
	if result.Good() {
		return
	}
	if s.bad++; s.bad <= maxListed {
		s.listed = append(s.listed, badJob{
			label:   shorten(printable(cmp.Or(result.Name, fallback)), 32),
			outcome: printable(outcome(result)),
			message: shorten(printable(result.Message), 200),
		})
	}
}

func (s *summary) print(term *terminal) {
	labelWidth, outcomeWidth := 0, 0
	for _, job := range s.listed {
		labelWidth, outcomeWidth = max(labelWidth, len([]rune(job.label))), max(outcomeWidth, len(job.outcome))
	}
	for _, job := range s.listed {
		term.notef("  %-*s  %s  %s", labelWidth, job.label, paint(term.stderr, red, fmt.Sprintf("%-*s", outcomeWidth, job.outcome)), job.message)
	}
	if more := s.bad - len(s.listed); more > 0 {
		term.notef("  and %d more", more)
	}

	counts, tone := statusCounts(s.statuses), green
	if verdicts := verdictCounts(s.verdicts); verdicts != "" {
		counts = verdicts + " (" + counts + ")"
	}
	if s.bad > 0 {
		tone = yellow
	}
	elapsed := time.Since(s.start).Seconds()
	term.notef("%s in %.1f s, %.1f a second: %s", plural(s.total, "job"), elapsed, float64(s.total)/elapsed, paint(term.stderr, tone, printable(counts)))
}

// exit fails the command if a job has no outcome of its own or, with check, a bad one.
func (s *summary) exit(check bool) error {
	if s.statuses[jobs.StatusInfraError]+s.statuses[jobs.StatusCancelled] > 0 || check && s.bad > 0 {
		return &exitError{code: exitFailure}
	}
	return nil
}

// outcome is the one word that says most about a job.
func outcome(result *jobs.Result) string {
	if result.Status == jobs.StatusOK && result.Verdict != "" {
		return string(result.Verdict)
	}
	return cmp.Or(string(result.Status), string(result.State))
}

func verdictCounts(verdicts map[jobs.Verdict]int) string {
	passed, failed := verdicts[jobs.VerdictPassed], verdicts[jobs.VerdictFailed]
	if passed+failed == 0 {
		return ""
	}
	return fmt.Sprintf("%d passed, %d failed", passed, failed)
}

// statusCounts puts the commonest first.
func statusCounts(statuses map[jobs.Status]int) string {
	var parts []string
	for _, status := range slices.SortedFunc(maps.Keys(statuses), func(a, b jobs.Status) int {
		return cmp.Or(statuses[b]-statuses[a], cmp.Compare(a, b))
	}) {
		parts = append(parts, fmt.Sprintf("%d %s", statuses[status], status))
	}
	return strings.Join(parts, ", ")
}
