package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/kiln/jobs"
)

type fileInput struct {
	inSandbox
	Path string `json:"path" jsonschema:"absolute, relative or ~/name"`
}

type writeInput struct {
	fileInput
	Text string `json:"text"`
}

func (s *server) writeFile(ctx context.Context, input writeInput) (string, error) {
	unlock := s.lockFiles(input.Sandbox)
	defer unlock()
	return fmt.Sprintf("Wrote %d bytes.", len(input.Text)), s.Client.WriteFile(ctx, input.Sandbox, input.Path, []byte(input.Text))
}

type readInput struct {
	fileInput
	StartLine int `json:"start_line,omitempty" jsonschema:"from 1"`
	EndLine   int `json:"end_line,omitempty" jsonschema:"inclusive"`
}

func (s *server) readFile(ctx context.Context, input readInput) (string, error) {
	data, err := s.Client.ReadFile(ctx, input.Sandbox, input.Path)
	if err != nil {
		return "", err
	}
	return s.showLines(jobs.AsText(data), input.StartLine, input.EndLine)
}

// showLines returns as many lines of a range as fit in a page, and says which they are unless they are all. A zero leaves its end of the range open.
func (s *server) showLines(text string, start, end int) (string, error) {
	total := strings.Count(text, "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		total++
	}
	switch {
	case start < 0 || end < 0 || end > 0 && end < start:
		return "", errors.New("lines count from 1, and end_line cannot be before start_line")
	case start > max(total, 1):
		return "", fmt.Errorf("the file has only %d lines", total)
	}
	start = max(start, 1)
	var shown strings.Builder
	last := 0
	for line := range strings.Lines(text) {
		if last == end && end > 0 || shown.Len() > 0 && shown.Len()+len(line) > pageBytes {
			break
		}
		last++
		if last >= start {
			shown.WriteString(line)
		}
	}
	lines := s.outputs.firstPage(shown.String()) // One line may be longer than a page.
	switch {
	case last < total:
		return fmt.Sprintf("%s\n[lines %d-%d of %d; read on with start_line=%d]", lines, start, last, total, last+1), nil
	case start > 1:
		return fmt.Sprintf("%s\n[lines %d-%d of %d]", lines, start, last, total), nil
	}
	return lines, nil
}

type editInput struct {
	fileInput
	Old string `json:"old_text"`
	New string `json:"new_text"`
}

func (s *server) editFile(ctx context.Context, input editInput) (string, error) {
	unlock := s.lockFiles(input.Sandbox)
	defer unlock()
	data, err := s.Client.ReadFile(ctx, input.Sandbox, input.Path)
	if err != nil {
		return "", err
	}
	edited, line, err := replaceOnce(data, input.Old, input.New)
	if err != nil {
		return "", fmt.Errorf("%s is unchanged: %w", input.Path, err)
	}
	return fmt.Sprintf("Replaced at line %d.", line), s.Client.WriteFile(ctx, input.Sandbox, input.Path, edited)
}

// replaceOnce replaces the only occurrence of oldText, and returns the line where that starts. LF and CRLF match each
// other, since a model cannot see which a file has. The new text gets the line ending of the place where it goes.
func replaceOnce(data []byte, oldText, newText string) (edited []byte, line int, err error) {
	text, oldText, newText := toLF(string(data)), toLF(oldText), toLF(newText)
	switch oldText {
	case "":
		return nil, 0, errors.New("old_text is empty; to make a file, use sandbox_write_file")
	case newText:
		return nil, 0, errors.New("old_text and new_text are the same")
	}
	start := strings.Index(text, oldText)
	if start < 0 {
		return nil, 0, notFound(text, oldText)
	}
	line = lineAt(text, start)
	if next := strings.Index(text[start+1:], oldText); next >= 0 {
		return nil, 0, fmt.Errorf("old_text occurs more than once, first at lines %d and %d; include more of the text around it", line, lineAt(text, start+1+next))
	}
	from := skip(data, 0, start)
	to := skip(data, from, len(oldText))
	if endsInCRLF(data, from) {
		newText = strings.ReplaceAll(newText, "\n", "\r\n")
	}
	return bytes.Join([][]byte{data[:from], []byte(newText), data[to:]}, nil), line, nil
}

// notFound explains that oldText is not in text, and points to a line that looks like its start.
func notFound(text, oldText string) error {
	first, _, _ := strings.Cut(strings.TrimSpace(oldText), "\n")
	first = strings.TrimSpace(first)
	if at := strings.Index(text, first); at >= 0 && first != "" {
		return fmt.Errorf("old_text is not in the file, though its first line is, at line %d; read from there and copy the text with its white space", lineAt(text, at))
	}
	return errors.New("old_text is not in the file; read the file and copy the text exactly")
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// skip returns the offset in data that lies count bytes after from, where a CRLF counts as one.
func skip(data []byte, from, count int) int {
	for range count {
		if bytes.HasPrefix(data[from:], []byte("\r\n")) {
			from++
		}
		from++
	}
	return from
}

// endsInCRLF says how the line at offset ends. A last line without an ending goes by the line before it.
func endsInCRLF(data []byte, offset int) bool {
	end := bytes.LastIndexByte(data, '\n')
	if next := bytes.IndexByte(data[offset:], '\n'); next >= 0 {
		end = offset + next
	}
	return end > 0 && data[end-1] == '\r'
}
