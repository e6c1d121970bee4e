package term

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
)

const eraseLine = "\r\x1b[2K"

// Progress is a bar with rate and time left. It shows only on a terminal.
type Progress struct {
	term  *Terminal
	total int
	start time.Time
}

// StartProgress shows a bar for that many jobs.
func (t *Terminal) StartProgress(total int) Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	if understandsANSI(t.Stderr) {
		t.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(t.Stderr),
			progressbar.OptionSetWidth(16),
			progressbar.OptionShowCount(),
			// The library's own estimate follows the last few seconds, and reads "0s left" behind a slow job.
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionUseANSICodes(true),
			progressbar.OptionSetRenderBlankState(true),
		)
	}
	return Progress{term: t, total: total, start: time.Now()}
}

// Set moves the bar, and puts a few words after it.
func (p Progress) Set(done int, note string) {
	p.term.mu.Lock()
	defer p.term.mu.Unlock()
	if p.term.bar != nil {
		_ = p.term.bar.Set(done)
		p.term.bar.Describe(strings.TrimSpace(rateAndTimeLeft(done, p.total, time.Since(p.start)) + "  " + note))
	}
}

// rateAndTimeLeft gives the mean rate so far, and the time left at that rate.
func rateAndTimeLeft(done, total int, elapsed time.Duration) string {
	if done == 0 {
		return elapsed.Round(time.Second).String()
	}
	left := elapsed / time.Duration(done) * time.Duration(total-done)
	return fmt.Sprintf("%.1f jobs/s, %s left", float64(done)/elapsed.Seconds(), left.Round(time.Second))
}

// Stop takes the bar off the screen. It can be repeated.
func (p Progress) Stop() {
	p.term.mu.Lock()
	defer p.term.mu.Unlock()
	if p.term.bar != nil {
		_, _ = io.WriteString(p.term.Stderr, eraseLine)
		p.term.bar = nil
	}
}

// ShowsProgress reports whether a progress bar would be seen.
func (t *Terminal) ShowsProgress() bool { return understandsANSI(t.Stderr) }
