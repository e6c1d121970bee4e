package mcp

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	// pageBytes is the most of a file, a patch or a long output that one answer has.
	pageBytes = 12_000
	// maxKeptBytes bounds the long outputs that can still be read.
	maxKeptBytes = 128 << 20
)

// outputs keeps the latest texts that were too long for an answer, so that read_output can give the rest.
type outputs struct {
	mu    sync.Mutex
	texts []string
	// dropped counts the texts that came before those, and size is the bytes of those that are kept.
	dropped, size int
}

// keep returns the text's id.
func (o *outputs) keep(text string) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.size += len(text)
	for o.size > maxKeptBytes && len(o.texts) > 0 {
		o.size -= len(o.texts[0])
		o.texts[0] = ""
		o.texts = o.texts[1:]
		o.dropped++
	}
	o.texts = append(o.texts, text)
	return o.dropped + len(o.texts)
}

func (o *outputs) find(id int) (string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case id < 1 || id > o.dropped+len(o.texts):
		return "", fmt.Errorf("there is no output %d", id)
	case id <= o.dropped:
		return "", fmt.Errorf("output %d is no longer kept; run its command again", id)
	}
	return o.texts[id-o.dropped-1], nil
}

// excerpt is like cutMiddle, and says how to read what it has cut.
func (o *outputs) excerpt(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := ends(text, limit)
	return fmt.Sprintf("%s\n[… %d bytes cut; %s …]\n%s", head, len(text)-len(head)-len(tail), howToRead(o.keep(text), len(head)), tail)
}

// firstPage returns text, or its start and how to read on.
func (o *outputs) firstPage(text string) string {
	if len(text) <= pageBytes {
		return text
	}
	return page(text, o.keep(text), 0)
}

// page returns the part of an output from offset on. If more follows, a line ending and a mark come after it.
func page(text string, id, offset int) string {
	rest := text[characterStart(text, offset):]
	if len(rest) <= pageBytes {
		return rest
	}
	end := characterStart(rest, pageBytes)
	if lineEnd := strings.LastIndexByte(rest[:end], '\n') + 1; lineEnd > pageBytes/2 {
		end = lineEnd
	}
	left := len(rest) - end
	return fmt.Sprintf("%s\n[… %d more bytes; %s]", rest[:end], left, howToRead(id, len(text)-left))
}

func howToRead(id, offset int) string {
	return "read_output id=" + strconv.Itoa(id) + " offset=" + strconv.Itoa(offset)
}

// characterStart moves offset back to the start of the character that it lies in.
func characterStart(text string, offset int) int {
	for offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}

// ends returns about limit bytes of a longer text: the start, which says what ran, and the end, which says how that went.
func ends(text string, limit int) (head, tail string) {
	return text[:characterStart(text, limit/2)], text[characterStart(text, len(text)-limit/2):]
}

// cutMiddle shortens text to about limit bytes.
func cutMiddle(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := ends(text, limit)
	return fmt.Sprintf("%s\n[… %d bytes cut …]\n%s", head, len(text)-len(head)-len(tail), tail)
}

type readOutputInput struct {
	ID     int `json:"id"`
	Offset int `json:"offset,omitempty" jsonschema:"in bytes"`
}

func (s *server) readOutput(_ context.Context, input readOutputInput) (string, error) {
	text, err := s.outputs.find(input.ID)
	if err != nil {
		return "", err
	}
	if input.Offset < 0 || input.Offset >= len(text) {
		return "", fmt.Errorf("offset must be from 0 to %d", len(text)-1)
	}
	return page(text, input.ID, input.Offset), nil
}
