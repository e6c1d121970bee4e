package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"example.com/kiln/jobs"
)

// BenchmarkLargeBatch times a batch through a real server with no worker, at two sizes, one ten times the other.
func BenchmarkLargeBatch(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			kiln, batch := startService(b, "--slots", "0"), jobs.Batch{Jobs: make([]jobs.Job, count)}
			for i := range batch.Jobs {
				batch.Jobs[i] = jobs.Job{
					Name: fmt.Sprint("job-", i), Language: "python",
					Code: jobs.Text(fmt.Sprintf("print(%d)", i)), ExpectedStdout: jobs.Text(strconv.Itoa(i)),
				}
			}
			timed := func(stage string, work func() error) {
				began := time.Now()
				if err := work(); err != nil {
					b.Fatalf("%s: %v", stage, err)
				}
				b.ReportMetric(time.Since(began).Seconds(), stage+"-s")
			}
			var status jobs.BatchStatus
			timed("admit", func() (err error) {
				status, err = kiln.Client.SubmitBatch(b.Context(), batch)
				return err
			})
			timed("cancel", func() error {
				if _, err := kiln.Client.CancelBatch(b.Context(), status.ID); err != nil {
					return err
				}
				_, err := kiln.Client.WaitBatch(b.Context(), status.ID)
				return err
			})
			timed("stream", func() error {
				read := 0
				for _, err := range kiln.Client.Results(b.Context(), status.ID) {
					read++
					if err != nil {
						return err
					}
				}
				if read != count {
					return fmt.Errorf("only %d results came", read)
				}
				return nil
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(megabytes(kiln.Pid(), "VmHWM"), "server-peak-MB")
		})
	}
}
