package term

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/kiln/client/repo"
	"example.com/kiln/jobs"
)

// PrintBatch prints what is known of a batch, one fact on each line.
func (t *Terminal) PrintBatch(b *jobs.BatchStatus) error {
	return t.printFacts([][]string{
		{"batch", b.ID}, {"name", b.Name}, {"state", string(b.State)}, {"waiting", b.Waiting},
		{"done", fmt.Sprintf("%d of %d", b.Done, b.Total)},
		{"statuses", statusCounts(b.Statuses)}, {"verdicts", VerdictCounts(b.Verdicts)},
		{"usage", fmt.Sprintf("%d ms wall, %d ms CPU", b.Usage.WallMS, b.Usage.CPUMS)},
		{"created", LocalTime(b.CreatedAt)}, {"finished", LocalTime(b.FinishedAt)},
	})
}

// PrintJob prints what is known of a job, one fact on each line.
func (t *Terminal) PrintJob(j *jobs.Result) error {
	usage := ""
	if j.State == jobs.StateDone {
		usage = fmt.Sprintf("%d ms wall, %d ms CPU, %d MiB", j.Usage.WallMS, j.Usage.CPUMS, j.Usage.PeakMemoryBytes>>20)
	}
	return t.printFacts([][]string{
		{"job", j.ID}, {"batch", j.BatchID}, {"name", j.Name}, {"state", string(j.State)}, {"waiting", j.Waiting},
		{"status", string(j.Status)}, {"verdict", string(j.Verdict)}, {"message", j.Message}, {"usage", usage},
		{"backend", j.Backend}, {"worker", j.Worker}, {"created", LocalTime(j.CreatedAt)}, {"finished", LocalTime(j.FinishedAt)},
	})
}

// printFacts prints the rows of a name and a value whose value is not empty.
func (t *Terminal) printFacts(rows [][]string) error {
	return t.PrintTable(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

// PrintDelivery prints a webhook delivery with each try to send it.
func (t *Terminal) PrintDelivery(d jobs.Delivery) error {
	rows := [][]string{{"delivery", d.ID}, {"type", string(d.Type)}, {"of", cmp.Or(d.JobID, d.BatchID)}, {"url", d.URL}, {"state", string(d.State)}}
	for _, try := range d.History {
		outcome := cmp.Or(try.Error, fmt.Sprintf("the receiver answered %d", try.Status))
		rows = append(rows, []string{fmt.Sprintf("try %d", try.Try), fmt.Sprintf("%s  %s (%d ms)", LocalTime(try.Time), outcome, try.DurationMS)})
	}
	if !d.NextTryAt.IsZero() {
		rows = append(rows, []string{"next try", LocalTime(d.NextTryAt)})
	}
	return t.PrintTable(rows)
}

// PrintCheck prints the outcome of one of the doctor's checks.
func (t *Terminal) PrintCheck(name string, ok bool, detail string) error {
	mark := paint(t.Stdout, green, "ok")
	if !ok {
		mark = paint(t.Stdout, red, "no")
	}
	return t.output(fmt.Appendf(nil, "%s  %-12s %s\n", mark, name, Printable(strings.Join(strings.Fields(detail), " "))))
}

// PrintRecommendation names the strongest backend that the doctor found to work.
func (t *Terminal) PrintRecommendation(backend string) error {
	if jobs.IsolationOf(backend) == jobs.IsolationDocker {
		return t.output(fmt.Appendf(nil, "\nNothing stronger than --backend %s works. It shares the host's kernel, so give it only code that you trust.\n", backend))
	}
	return t.output(fmt.Appendf(nil, "\nRecommended: --backend %s\n", backend))
}

// PrintTestSummary says on stderr whether a repository's tests passed, and names those that failed.
func (t *Terminal) PrintTestSummary(result *jobs.Result) {
	if result.Status == jobs.StatusSetupError {
		for line := range strings.Lines(result.SetupOutput) {
			t.Notef("%s", Printable(strings.TrimRight(line, "\r\n")))
		}
	}
	summary := paint(t.Stderr, green, "Passed")
	if !repo.Passed(result) {
		summary = paint(t.Stderr, red, "Failed") + ": " + Printable(strings.TrimSuffix(result.Message, "."))
	}
	if report := result.Report; report != nil {
		for _, test := range report.Tests {
			if test.Outcome == "failed" {
				first, _, _ := strings.Cut(test.Message, "\n")
				t.Notef("%s %s: %s", paint(t.Stderr, red, "FAILED"), Printable(test.ID), Printable(Shorten(first, 200)))
			}
		}
		summary += fmt.Sprintf(" (%d passed, %d failed, %d skipped)", report.Passed, report.Failed, report.Skipped)
	}
	t.Notef("%s.", summary)
}
