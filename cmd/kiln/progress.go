package main

import (
	"io"

	"github.com/schollz/progressbar/v3"
)

const eraseLine = "\r\x1b[2K"

// progress is a bar with rate and time left. It shows only on a terminal.
type progress struct{ term *terminal }

func (t *terminal) startProgress(total int) progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	if drawable(t.stderr) {
		t.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(t.stderr),
			progressbar.OptionSetWidth(20),
			progressbar.OptionShowCount(),
			progressbar.OptionShowIts(),
			progressbar.OptionSetItsString("jobs"),
			progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionUseANSICodes(true),
			progressbar.OptionSetRenderBlankState(true),
		)
	}
	return progress{term: t}
}

// set moves the bar, and puts a few words after it.
func (p progress) set(done int, note string) {
	p.term.mu.Lock()
	defer p.term.mu.Unlock()
	if p.term.bar != nil {
		p.term.bar.Describe(note)
		_ = p.term.bar.Set(done)
	}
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
