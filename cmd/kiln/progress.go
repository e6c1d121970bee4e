package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
)

const eraseLine = "\r\x1b[2K"

// progress is a bar with rate and time left. It shows only on a terminal.
type progress struct {
	term  *terminal
	total int
	start time.Time
}

func (t *terminal) startProgress(total int) progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	if drawable(t.stderr) {
		t.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(t.stderr),
			progressbar.OptionSetWidth(16),
			progressbar.OptionShowCount(),
			// Its own estimate follows the last few seconds, and reads "0s left" behind a slow job.
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionUseANSICodes(true),
			progressbar.OptionSetRenderBlankState(true),
		)
	}
	return progress{term: t, total: total, start: time.Now()}
}

// set moves the bar, and puts a few words after it.
func (p progress) set(done int, note string) {
	p.term.mu.Lock()
	defer p.term.mu.Unlock()
	if p.term.bar != nil {
		_ = p.term.bar.Set(done)
		p.term.bar.Describe(strings.TrimSpace(pace(done, p.total, time.Since(p.start)) + "  " + note))
	}
}

// pace gives the mean rate so far, and the time left at that rate.
func pace(done, total int, elapsed time.Duration) string {
	if done == 0 {
		return elapsed.Round(time.Second).String()
	}
	left := elapsed / time.Duration(done) * time.Duration(total-done)
	return fmt.Sprintf("%.1f jobs/s, %s left", float64(done)/elapsed.Seconds(), left.Round(time.Second))
}

// stop takes the bar off the screen. It can be repeated.
func (p progress) stop() {
	p.term.mu.Lock()
	defer p.term.mu.Unlock()
	if p.term.bar != nil {
		_, _ = io.WriteString(p.term.stderr, eraseLine)
		p.term.bar = nil
	}
}
